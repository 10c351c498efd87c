"""The outputs of the ergodicity analysis."""

from bids_sgimme.io.glossary import Glossary

#: Values of the column ``partition`` that are not a phenotype column's name.
EVERYONE, SUBGROUP, CLUSTER = "everyone", "S-GIMME subgroup", "information cluster"

GLOSSARY = Glossary(
    "ergodicity",
    tables={
        "ergodicity": "Both tests of ergodicity: for everyone, then within each group of people.",
        "partitions": "What each way of dividing people explains, and how it agrees with the "
        "information clusters.",
        "nulls": "The null distributions of both tests, for everyone.",
        "clusters": "Each person's information cluster, and why a test left them out.",
        "linkage": "Ward's tree of the distances, one row per merge.",
        "dynnetworks": "How each network of derivatives was selected.",
        "dynedges": "The edges of each network of derivatives.",
        "communities": "Each region's community in each network of derivatives.",
    },
    columns={
        "partition": f"How people are divided: '{EVERYONE}', '{SUBGROUP}', '{CLUSTER}' or a "
        "phenotype column; n/a for one person's network.",
        "group": "The group within the partition; n/a for everyone and for one person.",
        "n_people": "People with a network.",
        "n_groups": "Groups in the partition.",
        "ergodic": "The verdict: False if split_half_p is at most alpha. True means only that no "
        "difference was found. n/a with too few people to tell.",
        "differences": "What people differ in: none, global signal (one that is common to all "
        "regions, and is not held against ergodicity), network, or both.",
        "split_half_r": "Effect size: the correlation between how people depart from the mean "
        "in the first and in the second half of their series. It is network_r where only a "
        "global signal differs.",
        "split_half_p": "Permutation p-value of split_half_r. Small means NOT ergodic.",
        "stable_share": "Share of the variance between people, in one half's connectivity, that "
        "is stable. It grows with the length of the series.",
        "stable_share_lower": "Lower end of the 95% interval of stable_share.",
        "stable_share_upper": "Upper end of the 95% interval of stable_share.",
        "global_r": "The split-half correlation of mean connectivity, which a global signal "
        "moves; n/a below four regions.",
        "global_p": "Permutation p-value of global_r.",
        "network_r": "The split-half correlation of what is left without the global signal.",
        "network_p": "Permutation p-value of network_r.",
        "network_share": "stable_share without the global signal.",
        "network_share_lower": "Lower end of the 95% interval of network_share.",
        "network_share_upper": "Upper end of the 95% interval of network_share.",
        "n_compared": "People in the split-half test.",
        "eii": "Ergodicity Information Index. Higher means that pooling loses more. Compare it "
        "only between equal numbers of people, regions and communities.",
        "eii_se": "Monte Carlo standard error of eii.",
        "eii_p": "p-value of the published test, which calls a small value ergodic. Its null is "
        "that people hold the pooled network's edges at random.",
        "eii_null_se": "Upper limit of the Monte Carlo error of one repeat of that test. It widens "
        "the null; repeats close to eii are measured more finely.",
        "k_individuals": "Mean compressed bytes of the table of people's networks.",
        "k_population": "Mean compressed bytes of the table of their pooled network.",
        "n_edges": "Edges of the network; of the pooled one for several people.",
        "n_communities": "The network's communities of two regions or more.",
        "note": "Why something in this row is n/a.",
        "explained": "Share of the stable differences between people that lies between the "
        "groups; n/a if none were found. Optimistic for groups found in these data.",
        "within_r": "split_half_r when people are compared only with their own group.",
        "within_p": "p-value of within_r. Small means that differences remain within the groups.",
        "agreement": "Adjusted Rand index with the information clusters: 1 for the same "
        "partition, about 0 by chance; n/a if neither divides people.",
        "ungated_agreement": "Adjusted Rand index with the clusters of the published cut.",
        "statistic": "split_half_r under permutation, or eii under scrambling.",
        "value": "One repeat's value.",
        "cluster": "Information cluster, from 1. n/a without a network and, where there are "
        "clusters, with an empty one.",
        "ungated_cluster": "Cluster of the published cut, which divides every sample.",
        "distance_to_population": "Jensen–Shannon distance to the population's network.",
        "half_windows": "Windows in each of the person's halves; n/a if not in that test.",
        "left": "A merged node. Those below N are the distance matrix's rows, from 0; node "
        "N + m is made by row m of this table, from 0.",
        "right": "The other merged node.",
        "height": "Ward's distance between them.",
        "size": "People under the new node.",
        "n_windows": "Windows of derivatives behind the network.",
        "unidimensional": "Whether Louvain found one community, which then replaces Walktrap's.",
        "penalty": "The graphical lasso's λ.",
        "penalty_step": "The penalty's place among the 100 that were tried, from the smallest. At "
        "1, EBIC might have preferred a still denser network.",
        "gamma": "EBIC's γ.",
        "ebic": "Extended Bayesian information criterion.",
        "region_1": "One end of an undirected edge.",
        "region_2": "The other end of the edge.",
        "weight": "Penalised partial correlation of the two regions' derivatives.",
        "community": "Community, from 1; n/a for a region on its own.",
    },
    headings={
        "partition": "Divided by",
        "n_groups": "Groups",
        "n_compared": "People compared",
        "split_half_r": "Split-half r",
        "split_half_p": "p",
        "stable_share_lower": "95% from",
        "stable_share_upper": "to",
        "eii": "EII",
        "eii_p": "p of EII",
        "explained": "Share explained",
        "within_r": "Split-half r within groups",
        "within_p": "p",
        "agreement": "With the clusters",
        "ungated_agreement": "With the published cut, which divides every sample",
    },
    endings={
        "population": "stat-partialcorr_desc-population_relmat.tsv",
        "network": "stat-partialcorr_relmat.tsv",
        "distances": "stat-jsd_relmat.tsv",
    },
    matrices={
        "population": "The network of everyone's derivatives together.",
        "network": "One person's network of derivatives.",
        "distances": "The Jensen–Shannon distance between each two people's networks.",
    },
)
