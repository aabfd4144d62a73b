"""Getting the compiled kernels ready before the user needs them.

The first fit starts with the server, while the browser is still loading. The rest waits for the
first page, since compiling would slow it down, and is done while the user watches the sample.
"""

import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from roundsman.assignment.precompiling import compile_limits
from roundsman.planning.flow import make_territories
from roundsman.player import Run, build_payload
from roundsman.preparation.preparing import prepare
from roundsman.routing import compile_in_background
from roundsman.samples import FIRST_SAMPLE, SAMPLES
from roundsman.settings import ModelName, Settings

_SECONDS_FOR_THE_FIRST_PAGE = 1.5
first_page_drawn = threading.Event()


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    threading.Thread(target=_warm_up, daemon=True).start()
    yield


def _warm_up() -> None:
    compile_limits()  # app.py has given the other half to a second process
    _play_sample("gmm")
    first_page_drawn.wait()
    time.sleep(_SECONDS_FOR_THE_FIRST_PAGE)
    compile_in_background(False)
    _play_sample("kmeans")


def _play_sample(model: ModelName) -> None:
    sample = SAMPLES[FIRST_SAMPLE]
    problem = prepare(sample.read(), Settings(**sample.settings, model=model))
    build_payload([Run(make_territories(problem).history)], problem)
