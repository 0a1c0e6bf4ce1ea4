# Times R's quickest routes on one core. It prints the CPU seconds of one turn, and a mean result.
#   Rscript small.R WORK LEAST_SECONDS [ROWS | table.csv [SETTING]]
suppressMessages(library(survival))
arguments <- commandArgs(trailingOnly = TRUE)

cox <- function(x, y) {
  coxph.fit(x, y, NULL, NULL, NULL, coxph.control(), NULL, "efron", NULL, resid = FALSE)
}

draw <- function(n) {
  x <- matrix(rnorm(5 * n), n)
  death <- rexp(n, 0.1 * exp(drop(x[, 1:3] %*% c(0.5, 0.3, -0.4))))
  leaving <- rexp(n, 0.05)
  list(x = x, y = Surv(pmin(death, leaving), death <= leaving))
}

read <- function() {
  table <- read.csv(arguments[3])
  list(x = as.matrix(table[!names(table) %in% c("time", "event")]), y = Surv(table$time, table$event))
}

# Each gives a function of no arguments, which returns the results of one or more turns.
works <- list(
  trial = function() function() {
    simulated <- rpact::getSimulationSurvival(
      rpact::getDesignGroupSequential(kMax = 1, alpha = 0.025), lambda2 = 0.058, hazardRatio = 0.75,
      directionUpper = FALSE, accrualTime = c(0, 12), maxNumberOfSubjects = 600,
      plannedEvents = 380, maxNumberOfIterations = 20000
    )
    rep(simulated$overallReject, 20000)
  },
  replicate = function() function() {
    train <- draw(as.integer(arguments[3]))
    test <- draw(as.integer(arguments[3]))
    risk <- drop(test$x %*% cox(train$x, train$y)$coefficients)
    concordancefit(test$y, risk, reverse = TRUE, std.err = FALSE)$concordance
  },
  cox = function() with(read(), function() cox(x, y)$coefficients[1]),
  weibull = function() with(read(), {
    x <- cbind(1, x)
    y <- cbind(log(y[, 1]), y[, 2])
    function() {
      fitted <- survreg.fit(x, y, NULL, rep(0, nrow(x)), NULL, survreg.control(), "extreme", 0, 1, 0)
      -fitted$coefficients[2] / exp(tail(fitted$coefficients, 1))
    }
  }),
  glmnet = function() with(read(), function() {
    settings <- as.numeric(arguments[4:6])
    penalties <- exp(seq(log(settings[2]), log(settings[3]), length.out = as.integer(arguments[7])))
    glmnet::cv.glmnet(x, y, family = "cox", alpha = settings[1], lambda = penalties)$lambda.min
  }),
  mice = function() {
    table <- read.csv(arguments[3])
    table$hazard <- mice::nelsonaalen(table, time, event)
    function() {
      imputed <- mice::mice(table[names(table) != "time"], m = 20, printFlag = FALSE)
      mean(sapply(1:20, function(each) {
        cox(as.matrix(mice::complete(imputed, each)[1:8]), Surv(table$time, table$event))$coefficients[1]
      }))
    }
  }
)

cpu_seconds <- function() sum(proc.time()[c("user.self", "sys.self")])

set.seed(1)
work <- works[[arguments[1]]]()
invisible(suppressWarnings(work()))  # which loads and compiles it
start <- cpu_seconds()
results <- list()
while (!length(results) || cpu_seconds() - start < as.numeric(arguments[2])) {
  for (turn in seq_len(min(length(results) + 1, 100))) {
    results[[length(results) + 1]] <- suppressWarnings(work())
  }
}
results <- unlist(results)
cat((cpu_seconds() - start) / length(results), mean(results), "\n")
