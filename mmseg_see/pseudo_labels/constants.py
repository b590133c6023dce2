"""Weights that ``tools/fit_constants.py`` prints. docs/method.md says what they were fitted on."""

# A candidate's merit, per unit of each of ``selection.TRAITS``.
MERIT = {
    'alone': (-2.03, 6.82, -3.34, 4.0, -6.0, 5.0, -9.32, -10.77, 0.0),
    'taught': (3.93, 4.15, -9.96, 4.0, -6.0, 0.62, -0.22, -1.65, 8.0),
    'close_up': (-2.15, 4.82, -3.49, 4.0, -6.0, 3.48, -6.72, -5.96, 3.99),
}
# The logit of the IoU to expect, per unit of each of ``trust.SIGNS``.
TRUST = (-1.82, 3.49, 0.6, -0.1, -0.44, 0.14, 0.23, -0.75, -0.21)
