"""Forwarding."""

from roundsman.comparison.scorecard import MODELS as MODELS
from roundsman.comparison.scorecard import TITLES as TITLES
from roundsman.comparison.scorecard import USUAL_PAIR as USUAL_PAIR
from roundsman.comparison.scorecard import Contender as Contender
from roundsman.comparison.scorecard import Pair as Pair
