"""Weights that ``tools/fit_constants.py`` prints. docs/method.md says what they were fitted on."""

# A candidate's merit, per unit of each of ``selection.TRAITS``.
MERIT = {
    'alone': (-3.16, 3.41, -4.92, 4.0, -6.0, 5.67, -9.44, -8.59, 0.0),
    'taught': (-0.38, 4.24, -5.1, 4.0, -6.0, 0.28, -3.51, -2.54, 8.0),
    'close_up': (1.0, 2.92, -5.5, 4.0, -6.0, 2.96, -2.73, -6.73, 4.0),
}
# The logit of the IoU to expect, per unit of each of ``trust.SIGNS``.
TRUST = (-2.37, 1.07, 1.16, 1.32, -1.19, 1.73, 0.04, -4.59, -0.77, 1.92, -0.19, 0.62, -0.03, 0.5)
