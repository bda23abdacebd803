# The settings of this project. After a change, `dvc repro` reruns only the stages that it affects.
# `pet use TASK --preset NAME` sets a preset's values, and keeps these comments.

task: demo                      # The run reads tasks/<task>.yaml, whose data is in data/<task>/.
seed: 0                         # Every random choice follows from this number.
model: auto                     # This masked language model fills the blank in each pattern. Give
                                # its name on the Hugging Face hub, or a folder. `auto` chooses one
                                # for the texts' language.
max_length: 128                 # Texts are shortened so that an input has at most this many tokens
                                # (words or parts of words).
patterns: auto                  # A pattern is a sentence with a blank for the label. `auto` uses
                                # those that the task does not mark optional. You can also give
                                # `all`, `none` or a list of names.

# These limit how much of the task's data a run uses. Each is a number of rows, or `all`.
split:
  labeled: all                  # Training uses this many labelled rows, drawn evenly from the
                                # labels. It may be 0.
  unlabeled: 2000               # Training also uses at most this many unlabelled texts, which are
                                # called the pool.
  test: 1000                    # The final classifier is measured on at most this many test rows.
  monitor: 200                  # Each generation and baseline is measured on this many of those
                                # test rows.

# A run first trains several small classifiers, called members. They then label texts of the pool
# for each other and train again. Each such round is a generation (the method iPET).
ipet:
  generations: 3                # This many generations, up to 5, follow the first training. 0 is
                                # fastest (plain PET), and `auto` goes on until there are 1,000
                                # examples.
  growth: 5.0                   # Each generation trains on this many times more examples.
  teacher_share: all            # A member's new examples are labelled by `all` members, or by this
                                # fraction of the other ones. The published 0.25 costs the default
                                # recipe about 2 points of macro-F1.
  selection: surest             # Each label gets the texts that its teachers are `surest` of, or
                                # texts `drawn` at random by their confidence.
  start: 100                    # If no row has a label, generation 1 has this many examples.
  cap_quotas: true              # If true, a label gets no more texts than the pool is expected to
                                # hold of it.

# The final classifier is one model, the student, which learns the members' answers for the pool
# (knowledge distillation).
distill:
  size: small                   # `base` is the whole model, and `small` is about as accurate and
                                # faster. `tiny` reads each word by itself, which is far faster
                                # still, and less accurate.

# ---------- Few people need to change the settings below this line. ----------

  model: auto                   # The student starts from this hub name or folder, which `small`
                                # does not shorten. `auto` chooses one for your texts, `same` takes
                                # `model` from above, and `none` keeps the members as the
                                # classifier. So does `auto`, where two texts must be compared.
  repetitions: 1                # This many students train, each with its own seed. The first is the
                                # classifier.
  temperature: 2.0              # A higher value softens the members' and the student's
                                # probabilities during training.
  gold: true                    # If true, the student also learns the labelled rows.
  depth: auto                   # The student keeps this many of the model's lowest layers, or
                                # `all`. With `auto`, its size decides. A tiny student keeps none in
                                # any case.
  layers: auto                  # This many top layers train, or `all`. With `auto`, a layer that
                                # sums up the text is added, and it trains with up to three layers
                                # under it.
  steps: 100                    # The student trains for at least this many steps, or this many for
                                # every 20 labels.
  epochs: 1.0                   # It also makes at least this many passes over the pool.
  learning_rate: 0.0002         # This is the optimizer's (AdamW's) peak rate, from which it falls
                                # linearly.
  batch_size: 16                # Each step of training learns from this many texts.
  warmup: 0.1                   # The rate rises over this fraction of the steps.
  weight_decay: 0.01            # This shrinks weights, but not biases or layer norms.
  max_grad_norm: 1.0            # Gradients are clipped to this norm.
  dropout: false                # If true, the layers that train use the model's dropout.

precision: auto                 # Models compute in `fp32`, `bf16`, `fp16` or `int8` (only in layers
                                # that do not train). `auto` takes the fastest.
repetitions: 1                  # Each pattern gets this many members, each with its own seed.
calibrate: true                 # If true, the classifier's probabilities are scaled to match the
                                # accuracy that the run expects.

# Linear members classify a text by its sentence embedding or by its words, with no pattern.
embedding:
  model: auto                   # Each of these sentence encoders makes a member. Give `auto`,
                                # `small`, `large`, `none`, or one or several hub names or folders.
  words: 500                    # One more member reads this many of the commonest words. 0 leaves
                                # it out.

# An instruction-tuned model reads each text with the task's question and its labels.
instruction:
  model: auto                   # Give a sequence-to-sequence or causal model's hub name or folder,
                                # or `none`. For English texts with up to 20 labels, `large` is
                                # Flan-T5-large, and `auto` is Flan-T5-base as long as
                                # embedding.model is `auto` too.

# A run can choose patterns and label words where the task does not give them.
choose:
  patterns: auto                # A task with no patterns keeps this many of the general ones, or
                                # `all`. `auto` is one, or none beside an encoder and an instruction
                                # model, whose question is then the pattern.
  words: 10                     # Where labels are codes, such as 1 and 2, this many words are
                                # searched for to stand for them. 0 turns the search off.

# A member with a pattern learns to fill the pattern's blank with the right label's word.
train:
  alpha: 0.99                   # This is the weight of the labels in the loss. The rest goes to
                                # guessing hidden words of pool texts (MLM), which 1 skips. Given a
                                # list, the run tries each value.
  decoding: parallel            # A label word of several tokens is scored in one pass (`parallel`),
                                # or its surest token first (`max_first`).
  masking: token                # MLM hides a `token`, `whole_word` or `span` at a time.
  mlm_ratio: 0.016              # MLM reads this many pool texts for each labelled example.
  layers: 1                     # This many top layers train. `all` trains the whole model.
  steps: 20                     # A member trains for at least this many steps.
  epochs: 1.0                   # It also makes at least this many passes over its examples.
  batch_size: 16                # Each step of training learns from this many texts.
  learning_rate: 0.0001         # This is the optimizer's (AdamW's) peak rate, from which it falls
                                # linearly.
  warmup: 0.1                   # The rate rises over this fraction of the steps.
  weight_decay: 0.01            # This shrinks weights, but not biases or layer norms.
  max_grad_norm: 1.0            # Gradients are clipped to this norm.
  dropout: false                # If true, the layers that train use the model's dropout.

# The members' answers are merged into one answer for each text.
merge:
  reduction: evidence           # `evidence` weights members by their answers on rows that they did
                                # not learn, and by their agreement. `wmean` weights them by their
                                # accuracy before training, and `mean` equally.
  debias: true                  # If true, the run estimates how common each label is in the pool,
                                # and corrects the answers to match.
  fallback: true                # If true, iPET stops as soon as another generation would have too
                                # little to learn.

# The language models can first adapt to the pool by guessing its hidden words (MLM).
pretrain:
  enabled: false                # If true, this runs before the members train.
  masking: token                # MLM hides a `token`, `whole_word` or `span` at a time.
  layers: 2                     # This many top layers train. `all` trains the whole model.
  steps: 100                    # A model trains for at least this many steps.
  epochs: 0.0                   # It also makes at least this many passes over the pool.
  learning_rate: 5e-05          # This is the optimizer's (AdamW's) peak rate, from which it falls
                                # linearly.
  batch_size: 16                # Each step of training learns from this many texts.
  warmup: 0.1                   # The rate rises over this fraction of the steps.
  weight_decay: 0.01            # This shrinks weights, but not biases or layer norms.
  max_grad_norm: 1.0            # Gradients are clipped to this norm.
  dropout: false                # If true, the layers that train use the model's dropout.

# This baseline shows how well the patterns, or else the question, do with no training.
zero_shot:
  enabled: true                 # If true, it is measured on the test rows.

# This baseline shows how well a model does when it trains on the labelled rows alone.
supervised:
  enabled: true                 # If true, it is trained and measured on the test rows.
  layers: auto                  # This many top layers of `model` train, or `all`. `auto` takes the
                                # first sentence encoder if there is one, and trains a layer on top
                                # that sums up the text.
  steps: 30                     # The model trains for at least this many steps.
  epochs: 3.0                   # It also makes at least this many passes over the rows.
  batch_size: 16                # Each step of training learns from this many texts.
  learning_rate: 0.0001         # This is the optimizer's (AdamW's) peak rate, from which it falls
                                # linearly.
  warmup: 0.1                   # The rate rises over this fraction of the steps.
  weight_decay: 0.01            # This shrinks weights, but not biases or layer norms.
  max_grad_norm: 1.0            # Gradients are clipped to this norm.
  dropout: false                # If true, the layers that train use the model's dropout.

# Ray can spread a run over several processes or machines. A change here reruns nothing.
ray:
  enabled: false                # If true, members train and score texts as Ray tasks. This needs
                                # the package's extra `ray`.
  address: local                # `local` starts Ray on this machine. `auto` or host:port joins a
                                # cluster.
  threads: 2                    # Each task gets this many cores, and one GPU if there are any.
