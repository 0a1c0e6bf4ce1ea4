# Estimate the hazards that competing.py states, from train.csv, and write mgus2.csv for it.
library(survival)

train <- read.csv("train.csv")
show <- function(name, stated, estimate, error) {
  cat(sprintf("| %s | %.3f | %.3f (%.3f) |\n", name, stated, estimate, error), sep = "")
}
# survreg's parameters are on the scale of log time. The delta method brings them to the hazard's.
show_cause <- function(cause, effects, rate, shape) {
  model <- Surv(time, event == cause) ~ x1 + x2
  cox <- coxph(model, train)
  name <- paste0("Cause ", cause, ":")
  show(paste(name, "log hazard ratio of", c("x1", "x2")), effects, coef(cox), sqrt(diag(vcov(cox))))
  fit <- survreg(model, train)
  covariance <- vcov(fit)[c(1, 4), c(1, 4)]
  slopes <- c(-1, coef(fit)[1]) / fit$scale
  show(paste(name, "log rate"), log(rate), -coef(fit)[1] / fit$scale,
       sqrt(drop(slopes %*% covariance %*% slopes)))
  show(paste(name, "shape"), shape, 1 / fit$scale, sqrt(covariance[2, 2]) / fit$scale)
}
cat("| Quantity | Stated | R's estimate (SE) |\n|---|--:|--:|\n")
show_cause(1, c(0.7, 0.3), 0.1, 0.8)
show_cause(2, c(0, 0.8), 0.02, 2)

# Progression of a monoclonal gammopathy, with death before it as the competing event. In months.
mgus <- with(mgus2, data.frame(
  age, sex, time = ifelse(pstat == 1, ptime, futime), status = ifelse(pstat == 1, 1, 2 * death)
))
write.csv(mgus, "mgus2.csv", row.names = FALSE)
incidence <- summary(survfit(Surv(time, factor(status)) ~ 1, mgus), times = 240)$pstate[, 2]
cat(sprintf("\nProgression by 20 years in mgus2, by R's survfit: %.8f\n", incidence))
