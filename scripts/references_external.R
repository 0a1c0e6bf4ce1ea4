# An external validation of Cox regression, by survival and riskRegression, as JSON.
#
#   Rscript scripts/references_external.R DEVELOPMENT.csv TEST.csv HORIZON
#   Rscript scripts/references_external.R FOLDER       writes rotterdam.csv and gbsg.csv there
#
# A table's first two columns are the time and the event. The second model has only its first two
# covariates. Where neither package gives an interval, it is from 1,000 bootstrap samples.
suppressPackageStartupMessages({
  library(survival)
  library(prodlim)
  library(riskRegression)
})
arguments <- commandArgs(trailingOnly = TRUE)

if (length(arguments) == 1) {
  sizes <- c("small", "medium", "large")
  shared <- c("age", "nodes", "meno", "grade", "pgr", "er", "hormon")
  first <- with(rotterdam, data.frame(
    days = ifelse(recur == 1, rtime, dtime), relapsed = pmax(recur, death),
    rotterdam[shared], size = sizes[as.integer(size)]
  ))
  second <- with(gbsg, data.frame(
    days = rfstime, relapsed = status,
    gbsg[shared], size = sizes[cut(size, c(0, 20, 50, Inf), labels = FALSE)]
  ))
  write.csv(first, file.path(arguments, "rotterdam.csv"), row.names = FALSE)
  write.csv(second, file.path(arguments, "gbsg.csv"), row.names = FALSE)
  quit()
}

read <- function(path) {
  table <- read.csv(path)
  names(table)[1:2] <- c("time", "event")
  table
}
development <- read(arguments[1])
test <- read(arguments[2])
horizon <- as.numeric(arguments[3])

predicted <- function(columns) {
  fit <- coxph(Surv(time, event) ~ ., development[columns], x = TRUE, model = TRUE)
  list(linear = predict(fit, test), risk = 1 - c(summary(survfit(fit, test), times = horizon)$surv))
}
full <- predicted(seq_along(development))
small <- predicted(1:4)
test$risk <- full$risk

limits <- function(value, se) list(mean = value, lower = value - 1.96 * se, upper = value + 1.96 * se)
from_row <- function(row, column) list(mean = row[[column]], lower = row$lower, upper = row$upper)
ranking <- function(model) concordance(Surv(time, event) ~ model$linear, test, reverse = TRUE, influence = 1)
scores <- Score(
  list(small = small$risk, full = full$risk), Hist(time, event) ~ 1, test,
  times = horizon, summary = "ipa", cens.model = "km"
)
last <- function(table) as.data.frame(table)[nrow(table), ]

by_weights <- function(rows) {
  uncensored <- prodlim(Hist(time, event) ~ 1, rows, reverse = TRUE)
  before <- c(1, uncensored$surv)[1 + findInterval(pmin(rows$time, horizon), uncensored$time, left.open = TRUE)]
  rows$case <- rows$event == 1 & rows$time <= horizon
  rows$weight <- (rows$case | rows$time >= horizon) / before
  rows$x <- log(-log(1 - pmin(rows$risk, max(rows$risk[rows$risk < 1]))))
  knots <- quantile(rows$x, c(0.1, 0.5, 0.9))
  fit <- function(formula) {
    suppressWarnings(glm(formula, quasibinomial("cloglog"), rows, weights = weight, epsilon = 1e-14, maxit = 500))
  }
  smooth <- fit(case ~ splines::ns(x, knots = knots[2], Boundary.knots = knots[-2]))
  observed <- mean(rows$weight * rows$case)
  c(
    calibration_slope = coef(fit(case ~ x))[[2]],
    ici = mean(abs(fitted(smooth) - rows$risk)),
    ipa = 1 - mean(rows$weight * (rows$case - rows$risk)^2) / (observed * (1 - observed))
  )
}
set.seed(1)
spread <- apply(replicate(1000, by_weights(test[sample(nrow(test), replace = TRUE), ])), 1, sd)
own <- by_weights(test)
curve <- summary(survfit(Surv(time, event) ~ 1, test), times = horizon)

cat(jsonlite::toJSON(auto_unbox = TRUE, digits = 10, pretty = TRUE, list(
  c_index = limits(ranking(full)$concordance, sqrt(ranking(full)$var)),
  auc = from_row(last(scores$AUC$score), "AUC"),
  brier = from_row(last(scores$Brier$score), "Brier"),
  ipa = limits(last(scores$Brier$score)$IPA, spread[["ipa"]]),
  observed_expected = limits((1 - curve$surv) / mean(full$risk), curve$std.err / mean(full$risk)),
  calibration_slope = limits(own[["calibration_slope"]], spread[["calibration_slope"]]),
  ici = limits(own[["ici"]], spread[["ici"]]),
  c_index_difference = limits(
    ranking(full)$concordance - ranking(small)$concordance,
    sqrt(sum((ranking(full)$dfbeta - ranking(small)$dfbeta)^2))
  ),
  auc_difference = from_row(last(scores$AUC$contrasts), "delta.AUC"),
  brier_difference = from_row(last(scores$Brier$contrasts), "delta.Brier")
)), "\n")
