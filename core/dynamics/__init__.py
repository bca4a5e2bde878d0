"""Linear models of signals and video, and the distances between them.

The methods are those of Chiuso and Picci's survey of identification in vision, whose equation
numbers the modules cite. A signal is an array of (samples, outputs).
"""
