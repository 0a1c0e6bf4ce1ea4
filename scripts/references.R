# Writes the R results that the tests compare with. From the project's root:
#   Rscript scripts/references.R
suppressMessages({
  library(survival)
  library(splines)
  library(riskRegression)
  library(pmsampsize)
})
set.seed(1)

# A cohort with whole-number times, so that events tie with each other and with censorings.
n <- 400
tied <- data.frame(
  age = round(rnorm(n, 60, 10)),
  nodes = rpois(n, 3) * rbinom(n, 1, 0.6),
  marker = round(rlnorm(n), 3),
  stage = sample(c("I", "II", "III"), n, replace = TRUE)
)
tied$risk <- with(tied, round(0.03 * (age - 60) + 0.2 * nodes + 0.5 * (stage == "III"), 1))
failure <- ceiling(rexp(n, 0.08 * exp(tied$risk)))
exit <- pmin(ceiling(rexp(n, 0.06)), 15)
tied$time <- pmin(failure, exit)
tied$event <- as.integer(failure <= exit)
write.csv(tied, "tests/data/tied.csv", row.names = FALSE, quote = FALSE)

outcome <- with(tied, Surv(time, event))
strict <- coxph.control(eps = 1e-11)
outside <- data.frame(age = c(20, 60, 99), nodes = c(0, 2, 15), marker = c(0, 1, 40), stage = "II")
describe_cox <- function(formula, ties) {
  fit <- coxph(formula, tied, ties = ties, control = strict, model = TRUE)
  list(
    coefficients = unname(coef(fit)),
    standard_errors = unname(sqrt(diag(vcov(fit)))),
    log_likelihood = fit$loglik[2],
    survival = unname(t(summary(survfit(fit, outside), times = c(1, 4.5, 10))$surv))
  )
}
plain <- Surv(time, event) ~ age + nodes + marker + stage
curved <- Surv(time, event) ~ ns(age, 3) + ns(nodes, 3) + ns(marker, 3) + stage

# riskRegression drops rows censored exactly at the horizon, so this one lies between two times.
horizon <- 6.5
predicted <- exp(-0.08 * horizon * exp(tied$risk))
scores <- Score(
  list(model = 1 - predicted), Hist(time, event) ~ 1, tied,
  times = horizon, null.model = FALSE, se.fit = FALSE
)
groups <- ceiling(10 * rank(predicted) / n)
curves <- summary(survfit(outcome ~ groups), times = horizon, extend = TRUE)
cloglog <- log(-log(predicted))
knots <- quantile(cloglog, c(0.1, 0.5, 0.9))
# An event comes before a censoring at the same time, so it is moved half a unit earlier.
uncensored <- with(survfit(Surv(time - event / 2, 1 - event) ~ 1, tied), stepfun(time, c(1, surv)))
failed <- with(tied, event * (time <= horizon))
weight <- with(tied, failed / uncensored(time - 0.5) + (time > horizon) / uncensored(horizon))
recalibrate <- function(terms) glm(failed ~ terms, quasibinomial("cloglog"), weights = weight, epsilon = 1e-15, maxit = 100)
smooth <- recalibrate(ns(cloglog, knots = knots[2], Boundary.knots = knots[-2]))
distance <- abs(1 - fitted(smooth) - predicted)

# Censoring weights from a Cox model, on times that do not tie.
few <- subset(head(read.csv("tests/data/train.csv"), 150), time < 12)
by_covariates <- Score(
  list(model = plogis(few$x1)), Hist(time, event) ~ x1 + x2, few,
  times = 4, null.model = FALSE, se.fit = FALSE, cens.model = "cox"
)
logistic <- glm(event ~ age + nodes + marker + stage, binomial, tied, epsilon = 1e-14)
rank_with <- function(...) concordance(outcome ~ risk, tied, reverse = TRUE, ...)$concordance

jsonlite::write_json(
  list(
    efron = describe_cox(plain, "efron"),
    breslow = describe_cox(plain, "breslow"),
    splines = suppressWarnings(describe_cox(curved, "efron")),
    zph = lapply(c(efron = "efron", breslow = "breslow"), function(ties) unname(cox.zph(coxph(plain, tied, ties = ties, control = strict))$table[, "chisq"])),
    martingale = unname(head(residuals(coxph(plain, tied, control = strict)), 10)),
    logistic = unname(coef(summary(logistic))[, 1:2]),
    delong = as.list(Score(list(a = plogis(tied$risk), b = tied$age / 100), event ~ 1, tied, metrics = "auc")$AUC$contrasts[, c("delta.AUC", "se", "p")]),
    harrell = rank_with(),
    uno = rank_with(timewt = "n/G2"),
    uno_to_7 = rank_with(timewt = "n/G2", ymax = 7),
    auc = scores$AUC$score$AUC,
    brier = scores$Brier$score$Brier,
    deciles = list(group = sort(unique(groups)), observed = curves$surv, lower = curves$lower, upper = curves$upper),
    slope = unname(coef(recalibrate(cloglog))[2]),
    cox_weights = c(by_covariates$AUC$score$AUC, by_covariates$Brier$score$Brier),
    ici = unname(c(mean(distance), quantile(distance, c(0.5, 0.9))))
  ),
  "tests/data/tied.json", auto_unbox = TRUE, digits = 12, pretty = TRUE
)

# Riley's sample sizes. The outcome is survival where there is a rate, and otherwise binary.
inputs <- rbind(
  cbind(expand.grid(r2 = c(0.02, 0.1, 0.25), parameters = c(3, 25, 80), rate = c(0.03, 0.2), follow_up = c(2.07, 4)), prevalence = NA),
  cbind(expand.grid(r2 = c(0.02, 0.1, 0.25), parameters = c(3, 25, 80), rate = NA, follow_up = NA), prevalence = rep(c(0.08, 0.3, 0.5), each = 9))
)
inputs <- merge(inputs, data.frame(kind = c("r2", "nagelkerke")))
criteria <- t(sapply(split(inputs, seq_len(nrow(inputs))), function(row) {
  arguments <- if (is.na(row$rate)) {
    list(type = "b", prevalence = row$prevalence)
  } else {
    list(type = "s", rate = row$rate, timepoint = 2, meanfup = row$follow_up)
  }
  arguments[[if (row$kind == "r2") "csrsquared" else "nagrsquared"]] <- row$r2
  answer <- do.call(pmsampsize, c(arguments, parameters = row$parameters))
  c(answer$results_table[1:2, 1], answer$sample_size)
}))
colnames(criteria) <- c("shrinkage", "optimism", "n")
write.csv(cbind(inputs, criteria), "tests/data/riley.csv", row.names = FALSE, quote = FALSE, na = "")

# Parametric, stratified and weighted regressions, and their survival for three new patients.
cohort <- read.csv("tests/data/tied.csv")
cohort$weight <- (seq_len(nrow(cohort)) %% 4 + 1) / 2
three <- data.frame(age = c(45, 60, 75), nodes = c(0, 2, 6), marker = c(0.5, 1, 3), stage = c("I", "II", "III"))
asked <- c(1, 4.5, 10)
parametric <- function(kind) {
  fit <- survreg(Surv(time, event) ~ age + nodes + marker + stage, cohort, dist = kind, rel.tolerance = 1e-13)
  survival <- function(centre) 1 - psurvreg(asked, centre, fit$scale, kind)
  list(
    coefficients = unname(coef(fit)), standard_errors = unname(sqrt(diag(vcov(fit))))[2:6], scale = fit$scale,
    log_likelihood = fit$loglik[2], survival = t(sapply(unname(predict(fit, three, type = "lp")), survival))
  )
}
stratified <- function(ties, weights) {
  fit <- coxph(
    Surv(time, event) ~ age + nodes + marker + strata(stage), cohort,
    weights = weights, ties = ties, robust = FALSE, eps = 1e-11
  )
  survival <- function(row) summary(survfit(fit, three[row, ]), times = asked, extend = TRUE)$surv
  list(
    coefficients = unname(coef(fit)), standard_errors = unname(sqrt(diag(vcov(fit)))),
    log_likelihood = fit$loglik[2], survival = t(sapply(1:3, survival))
  )
}
regressions <- sapply(c("weibull", "lognormal", "loglogistic"), parametric, simplify = FALSE)
for (ties in c("efron", "breslow")) {
  regressions[[paste0("strata_", ties)]] <- stratified(ties, rep(1, nrow(cohort)))
  regressions[[paste0("weights_", ties)]] <- stratified(ties, cohort$weight)
}
jsonlite::write_json(regressions, "tests/data/regressions.json", auto_unbox = TRUE, digits = 12, pretty = TRUE)
