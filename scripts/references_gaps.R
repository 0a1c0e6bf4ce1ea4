# Writes Cox's model on gaps.csv, pooled over mice's imputations. From the project's root:
#   Rscript scripts/references_gaps.R
library(mice)
library(survival)
table <- read.csv("tests/data/gaps.csv", na.strings = "", stringsAsFactors = TRUE)
table$smoker <- factor(table$smoker)
table$hazard <- nelsonaalen(table, time, event)
predictors <- make.predictorMatrix(table)
predictors[, "time"] <- 0
imputed <- mice(table, m = 100, predictorMatrix = predictors, seed = 1, printFlag = FALSE)
pooled <- summary(pool(with(imputed, coxph(Surv(time, event) ~ age + marker + treated + smoker + stage))))
scalar <- pool.scalar(c(0.31, 0.52, 0.44, 0.18), c(0.11, 0.12, 0.10, 0.13)^2, n = Inf)
jsonlite::write_json(
  list(estimate = pooled$estimate, standard_error = pooled$std.error,
       scalar = c(scalar$qbar, sqrt(scalar$t), scalar$df)),
  "tests/data/gaps.json", digits = 10
)
