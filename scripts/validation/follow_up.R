# Estimate the values that follow_up.py states, from the tables that it writes.
library(survival)

show <- function(name, stated, estimate, error) {
  cat(sprintf("| %s | %.3f | %.3f (%.3f) |\n", name, stated, estimate, error))
}
show_term <- function(name, stated, fit, term) {
  show(name, stated, coef(fit)[term], sqrt(diag(vcov(fit)))[term])
}
show_hazard <- function(name, fit, patient) {
  at_four <- summary(survfit(fit, patient), times = 4)
  show(name, 0.08 * 4^1.3, at_four$cumhaz, at_four$std.chaz)
}

late <- read.csv("entry.csv")
fit <- coxph(Surv(entry, time, event == 1) ~ x1, late)
show_term("Entry: log hazard ratio", 0.6, fit, "x1")
show_hazard("Entry: baseline cumulative hazard at 4", fit, data.frame(x1 = 0))
fit <- coxph(Surv(entry, time, event == 2) ~ x1, late)
show_term("Entry: log hazard ratio of the competing event", -0.3, fit, "x1")

rows <- read.csv("switch.csv")
fit <- coxph(Surv(entry, time, event) ~ x1 + graft, rows)
show_term("Switch: log hazard ratio", -0.5, fit, "graft")
show_hazard("Switch: baseline cumulative hazard at 4", fit, data.frame(x1 = 0, graft = 0))
rows$turns <- duplicated(rows$id, fromLast = TRUE)
fit <- glm(turns ~ x1 + offset(log(time - entry)), poisson, rows, subset = graft == 0)
show_term("Switch: log rate", log(0.25), fit, "(Intercept)")
show_term("Switch: log ratio of that rate", 0.4, fit, "x1")

fit <- coxph(Surv(entry, time, event) ~ m, read.csv("trajectory.csv"))
show_term("Trajectory: log hazard ratio", 0.6, fit, "m")
fit <- lm(m ~ x1 + I(x2 * entry), read.csv("noisy.csv"))
show_term("Trajectory: slope", 0.2, fit, "I(x2 * entry)")
show("Trajectory: SD of the errors", 0.3, sigma(fit), sigma(fit) / sqrt(2 * nobs(fit)))

seen <- subset(read.csv("visits.csv"), left > 0 | !is.na(right))
fit <- survreg(Surv(ifelse(left == 0, NA, left), right, type = "interval2") ~ x1, seen)
show_term("Visits: log time ratio", -0.6 / 1.3, fit, "x1")
show_term("Visits: log scale of time", -log(0.08) / 1.3, fit, "(Intercept)")
show("Visits: log shape", log(1.3), -log(fit$scale), sqrt(vcov(fit)[3, 3]))
