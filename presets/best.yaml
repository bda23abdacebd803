# The default recipe with larger models, and with the whole ensemble as the classifier.
# It takes up to half an hour on two cores, and predicts far more slowly than a student.
split:
  unlabeled: 1000
choose:
  patterns: 1
distill:
  model: none
embedding:
  model: large
instruction:
  model: large
