"""The same fit with residual covariances, fixed values or missing cells.

None of these leaves the rows as separate regressions, so all parameters move together. The
notation is that of ``docs/models.md``. The E = D + 1 columns end with the constant 1, whose
paths are the intercepts: z = Θ z + ζ, Cov(ζ) = Ψ, B = (I − Θ)⁻¹, and Σ = B Ψ B'.

With V = [Σ | B], every parameter changes Σ by v_a v_b' + v_b v_a' for two columns a and b of V:
a = E + i and b = j for the path j → i; a = E + i and b = E + j for the covariance of ζ_i and ζ_j.
So ``values = [Θ | Ψ]`` holds that parameter in cell (a − E, b), and scores and information are
sums of products of entries of V' W V, where W inverts Σ over the observed columns.
"""
