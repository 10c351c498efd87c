"""Every work that the methods text can cite."""

from typing import NamedTuple


class Reference(NamedTuple):
    """An article, found in the methods text by ``cited_as``."""

    cited_as: str
    authors: str  #: as BibTeX lists them
    year: int
    title: str
    journal: str
    doi: str = ""  #: only where it was checked

    @property
    def url(self) -> str:
        """Where its DOI resolves."""
        return f"https://doi.org/{self.doi}" if self.doi else ""

    def __str__(self) -> str:
        return f"{self.citation} {self.url}".strip()

    @property
    def citation(self) -> str:
        """Its entry in a list of references, without the DOI."""
        authors = self.authors.replace(" and others", " et al.").replace(" and ", ", ")
        return f"{authors} ({self.year}). {self.title}. {self.journal}."

    def bibtex(self) -> str:
        """Return its BibTeX entry."""
        key = f"{self.authors.split(',')[0].lower()}{self.year}"
        parts = {"author": self.authors, "title": f"{{{self.title}}}", "journal": self.journal}
        parts |= {"doi": self.doi} if self.doi else {}
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in parts.items())
        return f"@article{{{key},\n{lines}  year = {{{self.year}}}\n}}\n"


REFERENCES = (
    Reference(
        "Ablin et al., 2018",
        "Ablin, P. and Cardoso, J.-F. and Gramfort, A.",
        2018,
        "Faster independent component analysis by preconditioning with Hessian approximations",
        "IEEE Transactions on Signal Processing",
        "10.1109/TSP.2018.2844203",
    ),
    Reference(
        "Arnett & Flaherty, 2022",
        "Arnett, A. B. and Flaherty, B. P.",
        2022,
        "A framework for characterizing heterogeneity in neurodevelopmental data using latent "
        "profile analysis in a sample of children with ADHD",
        "Journal of Neurodevelopmental Disorders",
        "10.1186/s11689-022-09454-w",
    ),
    Reference(
        "Benjamini & Hochberg, 1995",
        "Benjamini, Y. and Hochberg, Y.",
        1995,
        "Controlling the false discovery rate: a practical and powerful approach to "
        "multiple testing",
        "Journal of the Royal Statistical Society, Series B",
        "10.1111/j.2517-6161.1995.tb02031.x",
    ),
    Reference(
        "Bigdely-Shamlo et al., 2015",
        "Bigdely-Shamlo, N. and others",
        2015,
        "The PREP pipeline: standardized preprocessing for large-scale EEG analysis",
        "Frontiers in Neuroinformatics",
        "10.3389/fninf.2015.00016",
    ),
    Reference(
        "Boker et al., 2010",
        "Boker, S. M. and Deboeck, P. R. and others",
        2010,
        "Generalized local linear approximation of derivatives from time series",
        "Statistical Methods for Modeling Human Dynamics: An Interdisciplinary Dialogue",
    ),
    Reference(
        "Bolck et al., 2004",
        "Bolck, A. and Croon, M. and Hagenaars, J.",
        2004,
        "Estimating latent structure models with categorical variables: one-step versus "
        "three-step estimators",
        "Political Analysis",
        "10.1093/pan/mph001",
    ),
    Reference(
        "Cole et al., 2019",
        "Cole, M. W. and Ito, T. and Schultz, D. and Mill, R. and Chen, R. and Cocuzza, C.",
        2019,
        "Task activations produce spurious but systematic inflation of task functional "
        "connectivity estimates",
        "NeuroImage",
        "10.1016/j.neuroimage.2018.12.054",
    ),
    Reference(
        "Dosenbach et al., 2010",
        "Dosenbach, N. U. F. and others",
        2010,
        "Prediction of individual brain maturity using fMRI",
        "Science",
        "10.1126/science.1194144",
    ),
    Reference(
        "Donoghue et al., 2020",
        "Donoghue, T. and Haller, M. and Peterson, E. J. and others",
        2020,
        "Parameterizing neural power spectra into periodic and aperiodic components",
        "Nature Neuroscience",
        "10.1038/s41593-020-00744-x",
    ),
    Reference(
        "Gates & Molenaar, 2012",
        "Gates, K. M. and Molenaar, P. C. M.",
        2012,
        "Group search algorithm recovers effective connectivity maps for individuals in "
        "homogeneous and heterogeneous samples",
        "NeuroImage",
        "10.1016/j.neuroimage.2012.06.026",
    ),
    Reference(
        "Gates et al., 2017",
        "Gates, K. M. and Lane, S. T. and Varangis, E. and Giovanello, K. and Guskiewicz, K.",
        2017,
        "Unsupervised classification during time-series model building",
        "Multivariate Behavioral Research",
        "10.1080/00273171.2016.1256187",
    ),
    Reference(
        "Golino et al., 2021",
        "Golino, H. and Christensen, A. P. and Moulder, R. G. and Kim, S. and Boker, S. M.",
        2021,
        "Modeling latent topics in social media using Dynamic Exploratory Graph Analysis: The "
        "case of the right-wing and left-wing trolls in the 2016 US elections",
        "Psychometrika",
        "10.1007/s11336-021-09820-y",
    ),
    Reference(
        "Golino et al., 2022",
        "Golino, H. and Nesselroade, J. R. and Christensen, A. P.",
        2022,
        "Toward a psychology of individuals: The ergodicity information index and a bottom-up "
        "approach for finding generalizations",
        "PsyArXiv",
        "10.31234/osf.io/th6rm",
    ),
    Reference(
        "Gramfort et al., 2013",
        "Gramfort, A. and others",
        2013,
        "MEG and EEG data analysis with MNE-Python",
        "Frontiers in Neuroscience",
        "10.3389/fnins.2013.00267",
    ),
    Reference(
        "Martin & von Oertzen, 2015",
        "Martin, D. P. and von Oertzen, T.",
        2015,
        "Growth mixture models outperform simpler clustering algorithms when detecting "
        "longitudinal heterogeneity, even with small sample sizes",
        "Structural Equation Modeling",
    ),
    Reference(
        "Müller & Sawitzki, 1991",
        "Müller, D. W. and Sawitzki, G.",
        1991,
        "Excess mass estimates and tests for multimodality",
        "Journal of the American Statistical Association",
        "10.1080/01621459.1991.10475103",
    ),
    Reference(
        "Pion-Tonachini et al., 2019",
        "Pion-Tonachini, L. and Kreutz-Delgado, K. and Makeig, S.",
        2019,
        "ICLabel: An automated electroencephalographic independent component classifier, dataset, "
        "and website",
        "NeuroImage",
        "10.1016/j.neuroimage.2019.05.026",
    ),
    Reference(
        "Pons & Latapy, 2005",
        "Pons, P. and Latapy, M.",
        2005,
        "Computing communities in large networks using random walks",
        "Computer and Information Sciences (ISCIS 2005)",
        "10.1007/11569596_31",
    ),
    Reference(
        "Power et al., 2011",
        "Power, J. D. and others",
        2011,
        "Functional network organization of the human brain",
        "Neuron",
        "10.1016/j.neuron.2011.09.006",
    ),
    Reference(
        "Rao, 1971",
        "Rao, C. R.",
        1971,
        "Estimation of variance and covariance components: MINQUE theory",
        "Journal of Multivariate Analysis",
        "10.1016/0047-259X(71)90001-7",
    ),
    Reference(
        "Seitzman et al., 2020",
        "Seitzman, B. A. and others",
        2020,
        "A set of functionally-defined brain regions with improved representation of the "
        "subcortex and cerebellum",
        "NeuroImage",
        "10.1016/j.neuroimage.2019.116290",
    ),
    Reference(
        "Shrout & Fleiss, 1979",
        "Shrout, P. E. and Fleiss, J. L.",
        1979,
        "Intraclass correlations: uses in assessing rater reliability",
        "Psychological Bulletin",
        "10.1037/0033-2909.86.2.420",
    ),
    Reference(
        "Bell & McCaffrey, 2002",
        "Bell, R. M. and McCaffrey, D. F.",
        2002,
        "Bias reduction in standard errors for linear regression with multi-stage samples",
        "Survey Methodology",
    ),
    Reference(
        "Ciric et al., 2017",
        "Ciric, R. and others",
        2017,
        "Benchmarking of participant-level confound regression strategies for the control of "
        "motion artifact in studies of functional connectivity",
        "NeuroImage",
    ),
    Reference(
        "Besag & Clifford, 1991",
        "Besag, J. and Clifford, P.",
        1991,
        "Sequential Monte Carlo p-values",
        "Biometrika",
    ),
    Reference(
        "Muthén & Shedden, 1999",
        "Muthén, B. and Shedden, K.",
        1999,
        "Finite mixture modeling with mixture outcomes using the EM algorithm",
        "Biometrics",
    ),
    Reference(
        "Guillaume et al., 2014",
        "Guillaume, B. and Hua, X. and Thompson, P. M. and Waldorp, L. and Nichols, T. E.",
        2014,
        "Fast and accurate modelling of longitudinal and repeated measures neuroimaging data",
        "NeuroImage",
    ),
    Reference(
        "Iacus et al., 2012",
        "Iacus, S. M. and King, G. and Porro, G.",
        2012,
        "Causal inference without balance checking: coarsened exact matching",
        "Political Analysis",
    ),
    Reference(
        "Winkler et al., 2014",
        "Winkler, A. M. and Ridgway, G. R. and Webster, M. A. and Smith, S. M. and Nichols, T. E.",
        2014,
        "Permutation inference for the general linear model",
        "NeuroImage",
        "10.1016/j.neuroimage.2014.01.060",
    ),
    Reference(
        "Vermunt, 2010",
        "Vermunt, J. K.",
        2010,
        "Latent class modeling with covariates: two improved three-step approaches",
        "Political Analysis",
        "10.1093/pan/mpq025",
    ),
    Reference(
        "Hyvärinen & Smith, 2013",
        "Hyvärinen, A. and Smith, S. M.",
        2013,
        "Pairwise likelihood ratios for estimation of non-Gaussian structural equation models",
        "Journal of Machine Learning Research",
    ),
    Reference(
        "Varoquaux et al., 2010",
        "Varoquaux, G. and Baronnet, F. and Kleinschmidt, A. and Fillard, P. and Thirion, B.",
        2010,
        "Detection of brain functional-connectivity difference in post-stroke patients using "
        "group-level covariance modeling",
        "Medical Image Computing and Computer-Assisted Intervention (MICCAI 2010)",
        "10.1007/978-3-642-15705-9_25",
    ),
    Reference(
        "Worsley et al., 2002",
        "Worsley, K. J. and Liao, C. H. and Aston, J. and others",
        2002,
        "A general statistical analysis for fMRI data",
        "NeuroImage",
        "10.1006/nimg.2001.0933",
    ),
)


def cited_in(paragraphs: list[str]) -> list[Reference]:
    """Return the works that a text cites, in alphabetical order."""
    return sorted(
        reference for reference in REFERENCES if reference.cited_as in " ".join(paragraphs)
    )
