"""The outputs that cross all the ways in which people were divided."""

from bids_sgimme.io.glossary import Glossary

GLOSSARY = Glossary(
    "mixtures",
    {
        "memberships": "Each person's class in every partition, a column each.",
        "crossing": "For each two partitions, the people in each pair of classes.",
        "agreement": "How well each two partitions agree.",
    },
    {
        "first": "A partition.",
        "second": "Another partition.",
        "class": "Class in the first.",
        "other": "Class in the second.",
        "n": "People who have a class in both.",
        "ari": "Adjusted Rand index: 1 if the same, about 0 by chance.",
        "p": "Probability of so high an index among 999 permutations, uncorrected.",
    },
)
