"""The DOI of each work in ``references``, by the way it is cited. Add only those you checked."""

DOIS = {
    "Ablin et al., 2018": "10.1109/TSP.2018.2844203",
    "Arnett & Flaherty, 2022": "10.1186/s11689-022-09454-w",
    "Benjamini & Hochberg, 1995": "10.1111/j.2517-6161.1995.tb02031.x",
    "Bigdely-Shamlo et al., 2015": "10.3389/fninf.2015.00016",
    "Bolck et al., 2004": "10.1093/pan/mph001",
    "Donoghue et al., 2020": "10.1038/s41593-020-00744-x",
    "Dosenbach et al., 2010": "10.1126/science.1194144",
    "Gates & Molenaar, 2012": "10.1016/j.neuroimage.2012.06.026",
    "Gates et al., 2017": "10.1080/00273171.2016.1256187",
    "Golino et al., 2021": "10.1007/s11336-021-09820-y",
    "Golino et al., 2022": "10.31234/osf.io/th6rm",
    "Gramfort et al., 2013": "10.3389/fnins.2013.00267",
    "Müller & Sawitzki, 1991": "10.1080/01621459.1991.10475103",
    "Pion-Tonachini et al., 2019": "10.1016/j.neuroimage.2019.05.026",
    "Pons & Latapy, 2005": "10.1007/11569596_31",
    "Power et al., 2011": "10.1016/j.neuron.2011.09.006",
    "Seitzman et al., 2020": "10.1016/j.neuroimage.2019.116290",
    "Shrout & Fleiss, 1979": "10.1037/0033-2909.86.2.420",
    "Vermunt, 2010": "10.1093/pan/mpq025",
    "Winkler et al., 2014": "10.1016/j.neuroimage.2014.01.060",
}
