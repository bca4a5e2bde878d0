"""Two people cross. Right claims of who is who survive the occlusion, and swapped ones do not."""

from kinopsis.core import MultiTracker
from kinopsis.core.synthetic.crossing import FRAMES, NAMES, RATE, CrossingFilm
from kinopsis.core.tracking.gallery import Gallery
from kinopsis.core.tracking.verification import VerifyingTracker

film = CrossingFilm()
images = [film.image(frame) for frame in range(FRAMES)]
gallery = Gallery({name: [film.template(person)] for person, name in enumerate(NAMES)})


def verify(claims):
    left = iter(claims)
    both = MultiTracker(lambda *given: VerifyingTracker(*given, gallery=gallery, claim=next(left)))
    for person in range(2):
        both.add(film.box(person, 0))
    return [both.update(image, frame / RATE) for frame, image in enumerate(images)]


for claims in NAMES, NAMES[::-1]:
    frames = verify(claims)
    for person, claim in enumerate(claims):
        chances = " ".join(f"{tracks[person].identities[claim]:.2f}" for tracks in frames[::9])
        print(f"P(the {NAMES[person]:4} head is {claim:4}) over time: {chances}")
