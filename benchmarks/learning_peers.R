# C5.0 rules and Weka's RIPPER on one fold, at their defaults. learning_peers.py runs this.
# Arguments: a CSV whose last two columns are the class and whether the row is for testing.
# Prints a line for each peer and fold: name, accuracy, terms.
for (path in commandArgs(trailingOnly = TRUE)) {
  rows <- read.csv(path, stringsAsFactors = TRUE, na.strings = "")
  train <- rows[rows$test == 0, names(rows) != "test"]
  test <- rows[rows$test == 1, names(rows) != "test"]
  report <- function(name, model, terms) {
    cat(name, mean(as.character(predict(model, test)) == as.character(test$y)), terms, "\n", sep = "\t")
  }

  model <- C50::C5.0(y ~ ., train, rules = TRUE)
  tests <- grep("^type=", strsplit(model$rules, "\n")[[1]], value = TRUE)
  listed <- lengths(regmatches(tests, gregexpr('","', tests))) + 1
  report("C5.0 rules", model, sum(ceiling(listed / 5)))

  model <- RWeka::JRip(y ~ ., train, na.action = NULL)
  text <- rJava::.jcall(model$classifier, "S", "toString")
  report("RIPPER", model, lengths(regmatches(text, gregexpr("\\(x[0-9]+ ", text))))
}
