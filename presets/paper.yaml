# The recipe of Schick and Schütze (2021). It needs a GPU.
model: FacebookAI/roberta-large
max_length: 256
patterns: all
repetitions: 3
calibrate: false
split:
  unlabeled: 20000
  test: all
  monitor: all
ipet:
  generations: auto
  teacher_share: 0.25
  selection: drawn
  start: 10
  cap_quotas: false
distill:
  size: base
  model: same
  gold: false
  layers: all
  steps: 5000
  epochs: 0
  learning_rate: 1.0e-5
  warmup: 0.0
  dropout: true
embedding:
  model: none
  words: 0
choose:
  patterns: all
  words: 0
train:
  alpha: 0.9999
  decoding: max_first
  mlm_ratio: 3
  layers: all
  # With MLM the original takes 1,000 steps of 4 micro-batches, each 1 labelled + 3 unlabelled.
  # Without it (alpha: 1), it takes 250 steps of 16.
  steps: 1000
  epochs: 0
  batch_size: 4
  learning_rate: 1.0e-5
  warmup: 0.0
  dropout: true
merge:
  reduction: wmean
  debias: false
  fallback: false
pretrain:  # This is no part of the recipe, and stays off. These values suit it if it is turned on.
  layers: all
  steps: 1000
  learning_rate: 1.0e-5
  warmup: 0.0
  dropout: true
supervised:
  layers: all
  steps: 250
  epochs: 0
  learning_rate: 1.0e-5
  warmup: 0.0
  dropout: true
