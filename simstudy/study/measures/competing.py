"""The measures of competing risks: those of survival, taken of cause 1's absolute risk."""

from simstudy.outcomes import COMPETING
from simstudy.study.measures import common, survival
from simstudy.study.measures.measure import Measures

MEASURES = Measures(survival.MEASURES)
survival.add_curve_measures(MEASURES, COMPETING)
common.add_truth_measures(MEASURES, COMPETING)
