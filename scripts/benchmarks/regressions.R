# Times R's regressions on one core, and prints "seconds C-index" for each repeat.
#   Rscript regressions.R glmnet:ALPHA|survreg:DISTRIBUTION REPEATS train.csv test.csv
suppressMessages(library(survival))
arguments <- commandArgs(trailingOnly = TRUE)
work <- strsplit(arguments[1], ":")[[1]]
train <- read.csv(arguments[3])
test <- read.csv(arguments[4])
x <- paste0("x", 1:8)
columns <- as.matrix(train[x])
new <- as.matrix(test[x])

penalised <- function(alpha) {
  fit <- glmnet::cv.glmnet(
    columns, Surv(train$time, train$event),
    family = "cox", alpha = as.numeric(alpha), nfolds = 10, nlambda = 50
  )
  drop(predict(fit, new, s = "lambda.min"))
}

parametric <- function(distribution) {
  -predict(survreg(reformulate(x, "Surv(time, event)"), train, dist = distribution), test, type = "lp")
}

if (work[1] == "glmnet") invisible(loadNamespace("glmnet"))
set.seed(1)
for (each in seq_len(as.integer(arguments[2]))) {
  start <- Sys.time()
  risk <- suppressWarnings(switch(work[1], glmnet = penalised, survreg = parametric)(work[2]))
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  cat(seconds, concordance(Surv(time, event) ~ risk, test, reverse = TRUE)$concordance, "\n")
}
