# Writes the R results for the measures of competing risks. From the project's root:
#   Rscript scripts/references_competing.R
suppressMessages({
  library(survival)
  library(prodlim)
  library(riskRegression)
})

# The cohort with tied times, in which every third event becomes a competing one.
tied <- read.csv("tests/data/tied.csv")
tied$cause <- tied$event * (1 + (seq_len(nrow(tied)) %% 3 == 0))
tied$state <- factor(tied$cause, 0:2)
times <- c(1, 4.5, 10, 15)
horizon <- 6.5 # riskRegression drops rows censored exactly at the horizon
predicted <- 0.6 * (1 - exp(-0.08 * horizon * exp(tied$risk)))

overall <- summary(survfit(Surv(time, state) ~ 1, tied), times = times)
by_stage <- summary(survfit(Surv(time, state) ~ stage, tied), times = horizon)
scores <- Score(
  list(model = predicted), Hist(time, cause) ~ 1, tied,
  cause = 1, times = horizon, summary = "ipa", se.fit = FALSE
)
kept_at_risk <- with(tied, Surv(ifelse(cause == 2, 99, time), cause == 1))

jsonlite::write_json(
  list(
    incidence = t(overall$pstate[, 2:3]),
    by_stage = list(share = by_stage$pstate[, 2], error = by_stage$std.err[, 2]),
    auc = tail(scores$AUC$score$AUC, 1),
    brier = tail(scores$Brier$score$Brier, 1),
    ipa = tail(scores$Brier$score$IPA, 1),
    c_index = concordance(kept_at_risk ~ tied$risk, reverse = TRUE)$concordance
  ),
  "tests/data/competing_measures.json", auto_unbox = TRUE, digits = 12, pretty = TRUE
)
