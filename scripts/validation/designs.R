# Estimate the values that designs.py states, from train.csv and test.csv.
library(survival)

show <- function(name, stated, estimate, error) {
  cat(sprintf("| %s | %.3f | %.3f (%.3f) |\n", name, stated, estimate, error), sep = "")
}
show_terms <- function(name, stated, fit, terms) {
  for (i in seq_along(terms)) {
    show(paste(name, terms[i]), stated[i], coef(fit)[terms[i]], sqrt(diag(vcov(fit)))[terms[i]])
  }
}
show_mean <- function(name, stated, values) {
  show(name, stated, mean(values), sd(values) / sqrt(length(values)))
}
# survreg's parameters are on the scale of log time. The delta method brings them to the hazard's.
show_weibull <- function(name, rate, shape, fit) {
  last <- nrow(vcov(fit))
  covariance <- vcov(fit)[c(1, last), c(1, last)]
  slopes <- c(-1, coef(fit)[1]) / fit$scale
  show(paste(name, "log rate"), log(rate), -coef(fit)[1] / fit$scale,
       sqrt(drop(slopes %*% covariance %*% slopes)))
  show(paste(name, "shape"), shape, 1 / fit$scale, sqrt(covariance[2, 2]) / fit$scale)
}

train <- read.csv("train.csv")
test <- read.csv("test.csv")
risk <- Surv(time, event) ~ x1 + z + sign(x2)
dropout <- Surv(time, event == 0 & time < 8) ~ z
cat("| Quantity | Stated | R's estimate (SE) |\n|---|--:|--:|\n")

terms <- c("x1", "z", "sign(x2)")
show_terms("Log hazard ratio of", c(0.5, -0.3, 0.4), coxph(risk, train), terms)
show_weibull("Baseline:", 0.1, 1.2, survreg(risk, train))
show_weibull("Dropout:", 0.02, 1.5, survreg(dropout, train))
show_terms("Dropout: log hazard ratio of", 0.6, coxph(dropout, train), "z")
show_mean("Share of x1 missing", 0.3, is.na(train$x1))
show_terms("x1 missing: log odds ratio of", 0.8, glm(is.na(x1) ~ z, binomial, train), "z")
show_mean("Share of x3 missing", 0.1, is.na(train$x3))
show_terms("x3 missing: log odds ratio of", 0, glm(is.na(x3) ~ z, binomial, train), "z")

show_mean("Test: mean of z", 1, test$z)
show_terms("Test: log hazard ratio of", c(0.2, -0.3, 0.4), coxph(risk, test), terms)
show_weibull("Test baseline:", 0.2, 1, survreg(risk, test))
staying <- summary(survfit(update(dropout, . ~ 1), test), times = c(2, 6))
show(paste("Test: share who drop out by", staying$time), 0.03 * staying$time, 1 - staying$surv,
     staying$std.err)
show_mean("Test: share of x1 missing", 0.3, is.na(test$x1))
