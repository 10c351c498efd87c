# Write the further outputs of R gimme 10.0 that test_r_runs.py and test_commands.py compare with.
#
#     Rscript tests/gimme/models/r_runs.R SHARED FOLDER [NAME...]    # about five minutes
#
# They derive from the shared inputs, so they are kept in SHARED/reference/gimme.
suppressMessages(library(gimme))
arguments <- commandArgs(TRUE)
inputs <- normalizePath(file.path(arguments[1], "reference/gimme/inputs"))
dir.create(arguments[2], showWarnings = FALSE, recursive = TRUE)
setwd(arguments[2])
wanted <- function(name) length(arguments) == 2 || name %in% arguments[-(1:2)]

read_people <- function(name, chosen) {
  files <- list.files(file.path(inputs, name), "^sub-", full.names = TRUE)[chosen]
  setNames(lapply(files, read.delim), sprintf("sub-%02d", seq_along(files)))
}
saved <- function(people, name) {
  dir.create(file.path("inputs", name), showWarnings = FALSE, recursive = TRUE)
  for (id in names(people)) {
    path <- file.path("inputs", name, paste0(id, ".tsv"))
    write.table(people[[id]], path, sep = "\t", na = "n/a", row.names = FALSE, quote = FALSE)
  }
  people
}
cut_down <- function(table) setNames(table[1:90, -3], LETTERS[1:5])
with_gaps <- function(table) replace(table, matrix(runif(450) < 0.1, 90), NA)
set.seed(1)
tiny <- saved(lapply(read_people("small", c(1:4, 11:14)), cut_down), "tiny")
gaps <- saved(lapply(tiny[1:4], with_gaps), "gaps")
known <- data.frame(names(tiny), c(1, 1, 1, 2, 2, 2, 2, 3))
factors <- "L1 =~ V1+V2+V3\nL2 =~ V4+V5+V6\nL3 =~ V7+V8+V9"

# gimme() looks its arguments up in the caller's frame, so each call stands at the top level.
if (wanted("fixed")) {
  gimme(tiny[3:6], paths = "B ~ 0.3*A", stop_crit = "standard", out = "fixed", plot = FALSE)
}
if (wanted("noar")) gimme(tiny[1:5], ar = FALSE, stop_crit = "standard", out = "noar", plot = FALSE)
if (wanted("products")) {
  gimme(tiny[1:5], exogenous = "E", mult_vars = c("A*E", "Blag*E"), mean_center_mult = TRUE,
        stop_crit = "significance", alpha = 0.5, out = "products", plot = FALSE)
}
if (wanted("fdr")) {
  gimme(tiny, group_correct = "fdr", indiv_correct = "fdr", subgroup = TRUE,
        stop_crit = "significance", out = "fdr", plot = FALSE)
}
if (wanted("cutoffs")) {
  gimme(tiny, group_correct = "Bonferroni Paths", alpha = 0.1, groupcutoff = 0.6, subcutoff = 0.51,
        subgroup = TRUE, sub_feature = "lagged", rmsea_cutoff = 0.1, srmr_cutoff = 0.07,
        nnfi_cutoff = 0.9, cfi_cutoff = 0.97, n_excellent = 3, stop_crit = "standard",
        out = "cutoffs", plot = FALSE)
}
if (wanted("contemp")) {
  gimme(tiny, subgroup = TRUE, sub_feature = "contemp", sub_method = "Fast Greedy",
        sub_sim_thresh = 0.25, group_correct = 0.001, stop_crit = "standard", out = "contemp",
        plot = FALSE)
}
if (wanted("confirm")) {
  fit <- gimme(tiny, subgroup = TRUE, confirm_subgroup = known, stop_crit = "standard",
               out = "confirm", plot = FALSE)
  left <- gimme:::residuals.gimme(fit)
  write.csv(left[[1]][[1]], "confirm/residuals-sub-01.csv", row.names = FALSE)
  write.csv(left[[3]][[1]], "confirm/box-pierce-sub-01.csv")
  write.csv(left[[4]][[1]], "confirm/ljung-box-sub-01.csv")
}
if (wanted("hybrid")) {
  gimme(tiny, hybrid = TRUE, subgroup = TRUE, stop_crit = "standard", out = "hybrid", plot = FALSE)
}
if (wanted("ind")) indSEM(tiny[1:4], out = "ind", plot = FALSE)
if (wanted("agg")) aggSEM(tiny[1:4], stop_crit = "standard", out = "agg", plot = FALSE)
if (wanted("gaps")) gimme(gaps, stop_crit = "standard", out = "gaps", plot = FALSE)
if (wanted("lv")) {
  indicators <- read_people("simDataLV", 1:4)
  fit <- gimme(indicators, lv_model = factors, stop_crit = "standard", out = "lv", plot = FALSE)
  write.csv(fit$data[[1]], "lv/scores-sub-01.csv", row.names = FALSE)
}
if (wanted("direction")) {
  gimme(tiny, dir_prop_cutoff = 0.9, stop_crit = "standard", out = "direction", plot = FALSE)
}
if (wanted("unpromoted")) {
  gimme(tiny[1:3], group_correct = 1e-12, stop_crit = "standard", out = "unpromoted", plot = FALSE)
}
# This one stops with an error, after it has written each person's matrices.
options(error = expression(NULL))
if (wanted("forbidden")) {
  gimme(tiny[3:6], paths = "D ~ 0*Alag", stop_crit = "standard", out = "forbidden", plot = FALSE)
}
