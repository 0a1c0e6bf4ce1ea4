# Times R on one core, and prints "seconds C-index" for each repeat.
#   Rscript peers.R WORK REPEATS [train.csv test.csv]
suppressMessages({
  library(survival)
  library(splines)
})
options(rf.cores = 1)
arguments <- commandArgs(trailingOnly = TRUE)

x <- paste0("x", 1:8)
outcome <- "Surv(time, event)"
plain <- reformulate(x, outcome)
curved <- reformulate(c(paste0("ns(", x, ", df = 3)"), combn(x, 2, paste, collapse = ":")), outcome)

simulate <- function(n, share = 0.7) {
  data <- setNames(data.frame(matrix(rnorm(8 * n), n)), x)
  linear <- as.matrix(data[1:4]) %*% c(0.6, 0.5, 0.4, 0.3) / sqrt(0.86)
  curve <- (data$x1 * data$x2 + 0.65 * (data$x3^2 - 1)) / sqrt(1.845)
  data$truth <- 0.95 * drop(sqrt(1 - share) * linear + sqrt(share) * curve)
  death <- rexp(n, 0.1 * exp(data$truth))
  data$time <- pmin(death, rexp(n, 0.05), 12)
  data$event <- as.integer(data$time == death)
  data
}

harrell <- function(risk, test) concordance(Surv(time, event) ~ risk, test, reverse = TRUE)$concordance

# Each model gives the test rows' risk, and their survival at time 3 by its cheapest route.
cox <- function(formula, train, test) {
  fit <- suppressWarnings(coxph(formula, train, x = TRUE))
  falling <- order(train$time, decreasing = TRUE)
  counted <- (train$event == 1 & train$time <= 3)[falling]
  hazard <- sum(counted / cumsum(exp(fit$linear.predictors[falling])))
  risk <- predict(fit, test)
  list(risk = risk, survival = exp(-hazard * exp(risk)))
}

rfsrc <- function(train, test) {
  fit <- randomForestSRC::rfsrc(plain, train, ntree = 300, nodesize = 15, mtry = 3, perf.type = "none")
  new <- predict(fit, test[x], perf.type = "none")
  list(risk = new$predicted, survival = new$survival[, sum(new$time.interest <= 3)])
}

ranger <- function(train, test) {
  fit <- ranger::ranger(
    plain, train,
    num.trees = 300, mtry = 3, replace = FALSE, min.node.size = 29, splitrule = "extratrees",
    num.random.splits = 10, time.interest = 150, oob.error = FALSE, num.threads = 1, verbose = FALSE
  )
  list(risk = rowSums(predict(fit, test, num.threads = 1, verbose = FALSE)$chf))
}

replicate_once <- function() {
  train <- simulate(1500)
  test <- simulate(4000)
  oracle <- list(risk = test$truth, survival = exp(-0.3 * exp(test$truth)))
  for (model in list(cox(plain, train, test), cox(curved, train, test), oracle, rfsrc(train, test))) {
    tenth <- ceiling(rank(model$survival, ties.method = "first") / 400)
    summary(survfit(Surv(time, event) ~ tenth, test), times = 3, extend = TRUE)
    c_index <- harrell(model$risk, test)
  }
  c_index
}

work <- arguments[1]
if (work %in% c("replicate", "rfsrc")) invisible(loadNamespace("randomForestSRC"))
if (work == "ranger") invisible(loadNamespace("ranger"))
if (work != "replicate") {
  train <- read.csv(arguments[3])
  test <- read.csv(arguments[4])
}
if (work == "coxph") columns <- model.matrix(curved, train)[, -1]

set.seed(1)
for (each in seq_len(as.integer(arguments[2]))) {
  start <- Sys.time()
  made <- switch(work,
    replicate = replicate_once(),
    rfsrc = rfsrc(train, test),
    ranger = ranger(train, test),
    coxph = suppressWarnings(coxph(Surv(train$time, train$event) ~ columns))
  )
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  c_index <- switch(work, replicate = made, coxph = made$concordance[["concordance"]], harrell(made$risk, test))
  cat(seconds, c_index, "\n")
}
