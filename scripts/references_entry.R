# Writes R's fits to tied.csv with delayed entry, start-stop rows, a landmark and intervals, and the
# columns that it adds for those. From the project's root:
#   Rscript scripts/references_entry.R
suppressMessages({
  library(survival)
  library(flexsurv)
})

set.seed(26)
tied <- read.csv("tests/data/tied.csv")
tied <- tied[tied$time > 0, ]
n <- nrow(tied)
tied$id <- seq_len(n)
tied$entry <- floor(runif(n) * tied$time) * rbinom(n, 1, 0.7)
tied$cause <- tied$event * ifelse(tied$id %% 3 == 0, 2, 1)
tied$graft_at <- ceiling(rexp(n, 0.2))
tied$left <- ifelse(tied$event == 1, pmax(tied$time - sample(0:3, n, TRUE), 0), tied$time)
tied$right <- ifelse(tied$event == 1, tied$time, NA)
tied$old <- as.numeric(tied$age > 60)
write.csv(tied[setdiff(names(tied), "risk")], "tests/data/entry.csv", row.names = FALSE, na = "")

exact <- coxph.control(eps = 1e-11, iter.max = 50)
# optim's default step for a numerical gradient stops it short of the maximum.
precise <- function(parameters) list(reltol = 1e-15, maxit = 10000, ndeps = rep(1e-6, parameters))
patient <- data.frame(age = 60, marker = 0.5, stage = "II")
times <- c(2, 5, 8)
cox <- function(formula, data, ...) {
  fit <- do.call(coxph, list(formula, data, control = exact, ...))
  list(coef = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))))
}
late <- Surv(entry, time, event) ~ age + marker
curve <- survfit(coxph(late, tied, control = exact), patient)
from_three <- survfit(coxph(late, tied, control = exact), patient, start.time = 3.5)
km <- summary(survfit(Surv(entry, time, event) ~ 1, tied), times = times)
causes <- survfit(Surv(entry, time, factor(cause)) ~ 1, tied, id = id)

rows <- tmerge(tied[c("id", "age", "marker")], tied,
  id = id, tstart = entry, tstop = time, death = event(time, event)
)
rows <- tmerge(rows, tied, id = id, graft = tdc(graft_at))
at_four <- subset(tied, entry <= 4 & time > 4)

ends <- with(tied, Surv(ifelse(left == 0, NA, left), right, type = "interval2"))
aft <- function(dist) {
  fit <- survreg(ends ~ age + marker, tied, dist = dist, control = list(rel.tolerance = 1e-13))
  list(
    coef = unname(coef(fit)), scale = fit$scale, loglik = fit$loglik[2],
    se = unname(sqrt(diag(vcov(fit)))[2:3])
  )
}
flexible <- function(fit) {
  est <- summary(fit, patient, t = times, ci = FALSE, tidy = TRUE)$est
  list(survival = est, loglik = fit$loglik)
}
truncated <- function(dist) {
  flexible(flexsurvreg(late, data = tied, dist = dist, control = precise(3 + (dist != "exp"))))
}
knots <- quantile(log(tied$time[tied$event == 1]), 0:3 / 3)
spline <- function(formula) {
  flexible(flexsurvspline(formula,
    data = tied, knots = knots[2:3], bknots = knots[c(1, 4)], control = precise(6)
  ))
}
# survfit stops Turnbull's iteration early, so it is also run here to convergence, on whole times.
turnbull <- survfit(ends ~ 1)
grid <- seq(0.5, max(tied$time) + 1, 0.5)
right <- ifelse(is.na(tied$right), Inf, tied$right)
holds <- (outer(tied$left, grid, "<") | tied$left == right & outer(right, grid, "==")) &
  outer(right, grid, ">=")
mass <- rep(1 / length(grid), length(grid))
for (step in 1:50000) mass <- mass * colMeans(holds / drop(holds %*% mass))

jsonlite::write_json(
  list(
    efron = cox(late, tied),
    breslow = cox(late, tied, ties = "breslow"),
    strata = cox(update(late, ~ . + strata(stage)), tied),
    clusters = cox(late, tied, cluster = tied$id %% 40),
    cox_survival = summary(curve, times = times)$surv,
    cox_from_three = summary(from_three, times = times[2:3])$surv,
    kaplan_meier = km$surv, greenwood = km$std.err,
    aalen_johansen = summary(causes, times = times)$pstate[, 2],
    score_test = coxph(Surv(entry, time + id / 1000, event) ~ old, tied, iter.max = 0)$score,
    start_stop = cox(Surv(tstart, tstop, death) ~ age + graft, rows),
    landmark = cox(Surv(time - 4, event) ~ age + I(graft_at <= 4), at_four),
    intervals = c(
      sapply(c("weibull", "lognormal", "loglogistic", "exponential"), aft, simplify = FALSE),
      list(royston_parmar = spline(ends ~ age + marker))
    ),
    truncated = list(
      weibull = truncated("weibull"), lognormal = truncated("lnorm"),
      loglogistic = truncated("llogis"), exponential = truncated("exp"),
      royston_parmar = spline(late)
    ),
    turnbull = summary(turnbull, times = times)$surv,
    turnbull_converged = sapply(times, function(time) sum(mass[grid > time]))
  ),
  "tests/data/entry.json",
  digits = NA, auto_unbox = TRUE, pretty = TRUE
)
