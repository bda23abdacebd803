# The only source of settings. After a change, `dvc repro` reruns just the stages it affects.
# `pet use TASK --preset quick|fast|paper` rewrites the values and keeps these comments.

task: demo                      # tasks/<task>.yaml, with its data in data/<task>/
seed: 0                         # every draw and every member's seed derives from this
model: FacebookAI/roberta-base  # the members' masked language model: a hub name or a folder
max_length: 128                 # tokens an input; only the example's fields are ever shortened
precision: auto                 # fp32, bf16, fp16, int8 (frozen layers only), or auto: the fastest
repetitions: 1                  # members a pattern, each with its own seed
patterns: auto                  # those not marked optional in the task, all, none, or a list of names
calibrate: true                 # make the probabilities match the accuracy that the run expects

split:
  labeled: all                  # labelled rows to train on: a count drawn evenly, 0, or all
  unlabeled: 2000               # the most texts in the pool, or all
  test: 1000                    # the most test rows for the final classifier, or all
  monitor: 200                  # how many of those generations and baselines are measured on, or all

embedding:
  model: auto                   # sentence encoders with a linear head: auto, small, none, or names
  words: 500                    # one more linear member, on this many common words; 0 for none

choose:
  patterns: 1                   # a task with no patterns keeps this many general ones, or all
  words: 10                     # label words to search for where the names are codes; 0 for none

pretrain:
  enabled: false                # first continue the models' pretraining on the pool's texts
  masking: token                # what the MLM loss hides at a time: token, whole_word or span
  layers: 2                     # top layers that train; all trains the embeddings too
  steps: 100                    # a model trains for this many steps ...
  epochs: 0                     # ... or passes over the pool, whichever is longer
  batch_size: 16                # pool texts a step
  learning_rate: 5.0e-5         # AdamW's peak rate, which decays linearly
  warmup: 0.1                   # share of the steps over which the rate rises
  weight_decay: 0.01            # on matrices, not on biases or layer norms
  max_grad_norm: 1.0            # gradients are clipped to this norm
  dropout: false                # the model's own dropout, in the layers that train

train:
  alpha: 0.99                   # loss = alpha * labels' + (1 - alpha) * MLM; 1 skips MLM; a list is tried
  decoding: parallel            # words of several tokens: parallel (one pass) or max_first
  masking: token                # what the MLM loss hides at a time: token, whole_word or span
  mlm_ratio: 0.016              # unlabelled texts in the MLM loss for each labelled example
  layers: 1                     # top layers that train; all trains the embeddings too
  steps: 20                     # a member trains for this many steps ...
  epochs: 1                     # ... or passes over its examples, whichever is longer
  batch_size: 16                # labelled examples a step
  learning_rate: 1.0e-4         # AdamW's peak rate, which decays linearly
  warmup: 0.1                   # share of the steps over which the rate rises
  weight_decay: 0.01            # on matrices, not on biases or layer norms
  max_grad_norm: 1.0            # gradients are clipped to this norm
  dropout: false                # the model's own dropout, in the layers that train

ipet:
  generations: 3                # after generation 0, up to 5; 0 is plain PET; auto: to 1,000 examples
  growth: 5                     # each generation trains on this many times more examples
  teacher_share: all            # who labels a member's texts: all, or a share of the other patterns'
  selection: surest             # the texts that a label gets: surest, or drawn by confidence
  start: 100                    # generation 1's size when there are no labelled examples
  cap_quotas: true              # draw no more texts for a label than the teachers expect in the pool

merge:
  reduction: evidence           # by held-out predictions and agreement; mean; wmean: untrained accuracy
  debias: true                  # estimate the labels' shares of the pool, and give each its share
  scale: true                   # where the labels lie on one scale, as ratings do, rank texts along it
  fallback: true                # use no generation that is worse than its teachers, or had no more texts

distill:
  model: auto                   # a name or folder; same; auto: by language and fit; none: the ensemble
  repetitions: 1                # students, each with its own seed; the first is the classifier
  temperature: 2.0              # softens the teacher's and the student's probabilities
  gold: true                    # also learn the labelled examples directly
  depth: all                    # the model's lowest layers that it keeps; fewer predict faster
  layers: auto                  # top layers that train; all; auto: an added layer that pools the text
  steps: 150                    # the classifier trains for this many steps ...
  epochs: 1                     # ... or passes over the pool, whichever is longer
  batch_size: 16                # pool texts a step
  learning_rate: 1.0e-4         # AdamW's peak rate, which decays linearly
  warmup: 0.1                   # share of the steps over which the rate rises
  weight_decay: 0.01            # on matrices, not on biases or layer norms
  max_grad_norm: 1.0            # gradients are clipped to this norm
  dropout: false                # the model's own dropout, in the layers that train

zero_shot:
  enabled: true                 # measure the untrained patterns, as a baseline

supervised:
  enabled: true                 # measure `model` trained on the labelled examples alone, as a baseline
  layers: 4                     # top layers that train; all trains the embeddings too
  steps: 40                     # it trains for this many steps ...
  epochs: 3                     # ... or passes over the examples, whichever is longer
  batch_size: 16                # labelled examples a step
  learning_rate: 1.0e-4         # AdamW's peak rate, which decays linearly
  warmup: 0.1                   # share of the steps over which the rate rises
  weight_decay: 0.01            # on matrices, not on biases or layer norms
  max_grad_norm: 1.0            # gradients are clipped to this norm
  dropout: false                # the model's own dropout, in the layers that train

ray:                            # where a run executes; a change here reruns nothing
  enabled: false                # train members and score texts as Ray tasks (the extra `ray`)
  address: local                # an instance of its own; or a cluster, as auto or host:port
  threads: 2                    # cores for each task, which also takes one GPU if there are any
