# A method in R: rotate the pairs' changes until each has one large entry. That finds the noises.
folder <- commandArgs(trailingOnly = TRUE)[1]
task <- jsonlite::read_json(file.path(folder, "settings.json"))
halves <- function(file) {
  table <- as.matrix(read.csv(file.path(folder, file)))
  is_after <- endsWith(colnames(table), "_after")
  list(before = table[, !is_after], after = table[, is_after])
}

train <- halves("train.csv")
changes <- train$after - train$before
pca <- prcomp(changes, center = FALSE, rank. = task$variables)
whitening <- sweep(pca$rotation, 2, pca$sdev[seq_len(task$variables)], "/")
unmixing <- whitening %*% varimax(changes %*% whitening, normalize = FALSE)$rotmat

test <- halves("test.csv")
z <- test$before %*% unmixing
z_after <- test$after %*% unmixing
moves <- abs(z_after - z)
target <- max.col(moves, "first") * (apply(moves, 1, max) > task$settings$still)

names <- paste0("z", seq_len(task$variables) - 1)
codes <- setNames(data.frame(z, z_after, target), c(names, paste0(names, "_after"), "target"))
write.csv(codes, file.path(folder, "codes.csv"), row.names = FALSE)
