import cv2
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from kinopsis.core.threads import one_thread


def pool_sizes():
    blas = {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
    return cv2.getNumThreads(), max(blas)


def test_a_step_runs_on_one_thread_and_puts_the_pools_back_even_if_it_fails():
    seen = []

    @one_thread
    def step():
        with one_thread:
            seen.append(pool_sizes())
        seen.append(pool_sizes())
        raise ZeroDivisionError

    before = cv2.getNumThreads()
    with threadpool_limits(2, "blas"):
        cv2.setNumThreads(3)
        with pytest.raises(ZeroDivisionError):
            step()
        seen.append(pool_sizes())
        cv2.setNumThreads(before)
    assert seen == [(1, 1), (1, 1), (3, 2)]
