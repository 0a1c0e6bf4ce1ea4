# Times R on one core. For each pair of tables, prints the mean CPU seconds and the C-index or AUC.
#   Rscript peers.R WORK[:SETTING] LEAST_SECONDS train.csv test.csv [train.csv test.csv ...]
suppressMessages({
  library(survival)
  library(splines)
})
options(rf.cores = 1)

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

# Whoever has a competing event stays at risk, which gives Wolbers's C.
harrell <- function(risk, test) {
  until <- ifelse(test$event == 2, max(test$time), test$time)
  concordance(Surv(until, test$event == 1) ~ risk, reverse = TRUE)$concordance
}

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

oblique <- function(train, test) {
  fit <- aorsf::orsf(train, plain, n_tree = 300, n_thread = 1, importance = "none", oobag_pred_type = "none")
  list(risk = drop(predict(fit, test, pred_horizon = 3, n_thread = 1)))
}

rfsrc_causes <- function(train, test) {
  fit <- randomForestSRC::rfsrc(plain, train, ntree = 300, nodesize = 15, mtry = 3, perf.type = "none")
  list(risk = predict(fit, test[x], perf.type = "none")$predicted[, 1])
}

fine_gray <- function(train, test) {
  list(risk = drop(as.matrix(test[x]) %*% cmprsk::crr(train$time, train$event, train[x])$coef))
}

cause_specific <- function(train, test) {
  Hist <- prodlim::Hist
  fit <- riskRegression::CSC(reformulate(x, "Hist(time, event)"), train)
  times <- quantile(train$time[train$event == 1], 1:20 / 20, type = 1)
  list(risk = rowMeans(riskRegression::predictRisk(fit, test, times, cause = 1)))
}

ranger_survival <- function(train, test) {
  fit <- ranger::ranger(
    plain, train,
    num.trees = 300, mtry = 3, replace = FALSE, min.node.size = 29, splitrule = "extratrees",
    num.random.splits = 10, time.interest = 150, oob.error = FALSE, num.threads = 1, verbose = FALSE
  )
  list(risk = rowSums(predict(fit, test, num.threads = 1, verbose = FALSE)$chf))
}

ranger_binary <- function(train, test, ...) {
  fit <- ranger::ranger(
    x = train[x], y = factor(train$event), num.trees = 300, probability = TRUE,
    oob.error = FALSE, num.threads = 1, verbose = FALSE, ...
  )
  list(probability = predict(fit, test, num.threads = 1, verbose = FALSE)$predictions[, "1"])
}

# With our forest's samples, cuts and leaves, which are less work than ranger's defaults.
ranger_binary_alike <- function(train, test) {
  ranger_binary(
    train, test,
    mtry = 3, replace = FALSE, min.bucket = 20, min.node.size = 39, splitrule = "extratrees",
    num.random.splits = 10
  )
}

penalised <- function(train, test, alpha) {
  fit <- glmnet::cv.glmnet(
    as.matrix(train[x]), Surv(train$time, train$event),
    family = "cox", alpha = as.numeric(alpha), nfolds = 10, nlambda = 50
  )
  list(risk = drop(predict(fit, as.matrix(test[x]), s = "lambda.min")))
}

parametric <- function(train, test, distribution) {
  list(risk = -predict(survreg(plain, train, dist = distribution), test, type = "lp"))
}

# The smallest tree within one SE of the best. For a 0/1 response, squared error is Gini's rule.
pruned <- function(train, test, response, split, leaf, depth) {
  control <- rpart::rpart.control(
    minsplit = split, minbucket = leaf, maxdepth = depth, cp = 0, xval = 10,
    maxsurrogate = 0, maxcompete = 0
  )
  fit <- rpart::rpart(reformulate(x, response), train, control = control)
  path <- fit$cptable
  best <- which.min(path[, "xerror"])
  chosen <- which(path[, "xerror"] <= path[best, "xerror"] + path[best, "xstd"])[1]
  predict(rpart::prune(fit, path[chosen, "CP"] * (1 + 1e-6)), test)
}

# It draws its own data, of the tables' sizes, and gives the forest's C-index.
whole_replicate <- function(train, test) {
  train <- simulate(nrow(train))
  test <- simulate(nrow(test))
  oracle <- list(risk = test$truth, survival = exp(-0.3 * exp(test$truth)))
  for (model in list(cox(plain, train, test), cox(curved, train, test), oracle, rfsrc(train, test))) {
    tenth <- ceiling(rank(model$survival, ties.method = "first") / 400)
    summary(survfit(Surv(time, event) ~ tenth, test), times = 3, extend = TRUE)
    c_index <- harrell(model$risk, test)
  }
  list(score = c_index)
}

works <- list(
  replicate = whole_replicate,
  coxph = function(train, test, terms) cox(list(plain = plain, curved = curved)[[terms]], train, test),
  rfsrc = rfsrc,
  aorsf = oblique,
  rfsrc_causes = rfsrc_causes,
  crr = fine_gray,
  csc = cause_specific,
  ranger_survival = ranger_survival,
  ranger_binary = ranger_binary,
  ranger_binary_alike = ranger_binary_alike,
  glmnet = penalised,
  survreg = parametric,
  rpart_survival = function(train, test) list(risk = pruned(train, test, outcome, 40, 20, 10)),
  rpart_binary = function(train, test) list(probability = pruned(train, test, "event", 20, 7, 30))
)

score <- function(made, test) {
  if (!is.null(made$probability)) return(concordance(test$event ~ made$probability)$concordance)
  if (!is.null(made$risk)) harrell(made$risk, test) else made$score
}

cpu_seconds <- function() sum(proc.time()[c("user.self", "sys.self")])

arguments <- commandArgs(trailingOnly = TRUE)
named <- strsplit(arguments[1], ":")[[1]]
work <- function(...) {
  suppressWarnings(if (length(named) > 1) works[[named[1]]](..., named[2]) else works[[named[1]]](...))
}
tables <- lapply(arguments[-(1:2)], read.csv)

set.seed(1)
for (each in 1:2) work(head(tables[[1]], 150), head(tables[[2]], 150))  # which loads and compiles it
for (first in seq(1, length(tables), by = 2)) {
  start <- cpu_seconds()
  turns <- 0
  while (turns == 0 || cpu_seconds() - start < as.numeric(arguments[2])) {
    made <- work(tables[[first]], tables[[first + 1]])
    turns <- turns + 1
  }
  cat((cpu_seconds() - start) / turns, score(made, tables[[first + 1]]), "\n")
}
