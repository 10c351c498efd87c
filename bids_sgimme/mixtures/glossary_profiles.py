"""The outputs of the latent profile analysis."""

from bids_sgimme.mixtures.glossary import class_glossary

GLOSSARY = class_glossary(
    "profiles",
    "profile",
    {
        "modes": "One row per class of every local optimum of every model. "
        "z_NAME is the class's mean of the indicator NAME, as a z-score.",
        "means": "The chosen profiles in the data's own units, with intervals.",
        "flow": "Who moves where: from each class, to each other class of the model with one more.",
        "sensitivity": "The chosen model, refitted with other references or a restriction lifted.",
        "jointmeans": "The profiles of the unrestricted model of both modalities.",
        "jointflow": "Who moves where: from each chosen class, to each other of the joint model.",
    },
    {
        "model": "unrestricted, or restricted by fixed or equal parameters.",
        "lrt": "Twice the gain in log-likelihood over a class fewer, from at most 100 starts.",
        "lrt_p": "Its bootstrap probability if classes are normal; skew alone makes it small. "
        "n/a where the test was not made.",
        "like_class": "In the two best modes: the chosen model's class that this one matches.",
        "distance": "Root mean square difference from that class's means, in standard deviations.",
        "mean": "The class's mean, in the data's units.",
        "sd": "Standard deviation within the class, in the data's units.",
        "z": "The mean as a z-score, with reversed indicators turned around.",
        "z_se": "Standard error of z.",
        "residual_percent": "Variance within the class, as a percentage of the total.",
        "fixed": "Whether the mean was fixed.",
        "refit": "How the refit differs from the chosen model.",
        "bic_change": "Its BIC less the chosen model's.",
    },
)
