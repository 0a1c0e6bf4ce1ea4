# Times rpart or ranger on one core, and prints "seconds score" for each repeat.
#   Rscript trees.R WORK REPEATS train.csv test.csv
suppressMessages(library(survival))
arguments <- commandArgs(trailingOnly = TRUE)
work <- arguments[1]
invisible(loadNamespace(if (work == "ranger") "ranger" else "rpart"))
train <- read.csv(arguments[3])
test <- read.csv(arguments[4])
x <- paste0("x", 1:8)

# The smallest tree within one SE of the best. For a 0/1 response, squared error is Gini's rule.
pruned <- function(response, split, leaf, depth) {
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

forest <- function() {
  fit <- ranger::ranger(
    x = train[x], y = factor(train$event), num.trees = 300, probability = TRUE,
    oob.error = FALSE, num.threads = 1, verbose = FALSE
  )
  predict(fit, test, num.threads = 1, verbose = FALSE)$predictions[, "1"]
}

set.seed(1)
for (each in seq_len(as.integer(arguments[2]))) {
  start <- Sys.time()
  risk <- switch(work,
    survival_tree = pruned("Surv(time, event)", 40, 20, 10),
    binary_tree = pruned("event", 20, 7, 30),
    ranger = forest()
  )
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  score <- if (work == "survival_tree") {
    concordance(Surv(time, event) ~ risk, test, reverse = TRUE)
  } else {
    concordance(event ~ risk, test)
  }
  cat(seconds, score$concordance, "\n")
}
