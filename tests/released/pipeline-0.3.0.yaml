# Each stage lists the files and the keys of params.yaml that decide its outputs.
stages:
  # The code is installed, not in this folder. When it changes, so does this stage's output.
  version:
    cmd: sh stage.sh version
    always_changed: true
    outs:
      - outputs/version.json

  prepare:
    cmd: sh stage.sh prepare
    deps:
      - outputs/version.json
      - tasks/${task}.yaml
      - data/${task}
    params: [task, seed, patterns, split]
    outs:
      - outputs/prepared

  # One file a generation, holding its size or null, so that adding a generation reruns no other.
  schedule:
    cmd: sh stage.sh schedule
    deps:
      - outputs/version.json
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
      - outputs/prepared/patterns.json
      - outputs/prepared/segments.json
    params: [repetitions, embedding.model, ipet.generations, ipet.growth, ipet.start]
    outs:
      - outputs/schedule

  choose:
    cmd: sh stage.sh choose
    deps:
      - outputs/version.json
      - outputs/prepared/labels.json
      - outputs/prepared/meanings.json
      - outputs/prepared/patterns.json
      - outputs/prepared/segments.json
      - outputs/prepared/schema.json
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
    params: [model, max_length, precision, patterns, embedding, choose, train.layers, train.decoding]
    outs:
      - outputs/patterns.json

  # This stage, tune, ensemble and the two baselines return at once when their setting is off.
  pretrain:
    cmd: sh stage.sh pretrain
    deps:
      - outputs/version.json
      - outputs/prepared/patterns.json
      - outputs/prepared/segments.json
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
    params: [seed, model, max_length, precision, pretrain]
    outs:
      - outputs/pretrained

  tune:
    cmd: sh stage.sh tune
    deps:
      - outputs/version.json
      - outputs/prepared/patterns.json
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
      - outputs/patterns.json
      - outputs/pretrained
    params: [seed, model, max_length, precision, train, merge.reduction]
    outs:
      - outputs/tuning

  train:
    cmd: sh stage.sh train
    deps:
      - outputs/version.json
      - outputs/prepared/labels.json
      - outputs/prepared/meanings.json
      - outputs/prepared/patterns.json
      - outputs/prepared/segments.json
      - outputs/prepared/schema.json
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
      - outputs/prepared/monitor.json
      - outputs/patterns.json
      - outputs/pretrained
      - outputs/tuning/alpha.json
    params: [seed, model, max_length, precision, repetitions, embedding, train]
    outs:
      - outputs/generations/0

  ipet:
    foreach: {1: 0, 2: 1, 3: 2, 4: 3, 5: 4}  # generation: the one that teaches it
    do:
      cmd: sh stage.sh ipet ${key}
      deps:
        - outputs/version.json
        - outputs/prepared/labels.json
        - outputs/prepared/meanings.json
        - outputs/prepared/patterns.json
        - outputs/prepared/segments.json
        - outputs/prepared/schema.json
        - outputs/prepared/gold.json
        - outputs/prepared/pool.json
        - outputs/prepared/monitor.json
        - outputs/patterns.json
        - outputs/pretrained
        - outputs/tuning/alpha.json
        - outputs/schedule/${key}.json
        - outputs/generations/${item}
      params:
        [seed, model, max_length, precision, repetitions, embedding, train,
         ipet.teacher_share, ipet.selection, ipet.cap_quotas, merge]
      outs:
        - outputs/generations/${key}

  merge:
    cmd: sh stage.sh merge
    deps:
      - outputs/version.json
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
      - outputs/prepared/schema.json
      - outputs/generations
    params: [merge, calibrate]
    outs:
      - outputs/teacher.safetensors
      - outputs/pool_labels.csv

  ensemble:
    cmd: sh stage.sh ensemble
    deps:
      - outputs/version.json
      - outputs/prepared/labels.json
      - outputs/prepared/patterns.json
      - outputs/prepared/schema.json
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
      - outputs/prepared/monitor.json
      - outputs/patterns.json
      - outputs/pretrained
      - outputs/tuning/alpha.json
      - outputs/generations
    params: [seed, model, max_length, precision, calibrate, train, merge, distill.model]
    outs:
      - outputs/ensemble

  distill:
    cmd: sh stage.sh distill
    deps:
      - outputs/version.json
      - outputs/prepared/segments.json
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
      - outputs/prepared/schema.json
      - outputs/pretrained
      - outputs/teacher.safetensors
      - outputs/ensemble
    params: [seed, model, max_length, precision, calibrate, embedding.model, distill]
    outs:
      - outputs/classifier
      - outputs/student.json
      - outputs/students

  zero_shot:
    cmd: sh stage.sh zero-shot
    deps:
      - outputs/version.json
      - outputs/prepared/patterns.json
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
      - outputs/prepared/monitor.json
      - outputs/prepared/schema.json
      - outputs/patterns.json
    params: [model, max_length, precision, train.layers, train.decoding, zero_shot]
    outs:
      - outputs/baselines/zero_shot

  supervised:
    cmd: sh stage.sh supervised
    deps:
      - outputs/version.json
      - outputs/prepared/labels.json
      - outputs/prepared/segments.json
      - outputs/prepared/schema.json
      - outputs/prepared/gold.json
      - outputs/prepared/monitor.json
      - outputs/pretrained
    params: [seed, model, max_length, precision, supervised]
    outs:
      - outputs/baselines/supervised

  evaluate:
    cmd: sh stage.sh evaluate
    deps:
      - outputs/version.json
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
      - outputs/prepared/test.json
      - outputs/prepared/labels.json
      - outputs/prepared/scoring.json
      - outputs/tuning/alpha.json
      - outputs/baselines
      - outputs/students
      - outputs/generations
      - outputs/teacher.safetensors
      - outputs/classifier
    params: [merge]
    metrics:
      - metrics.json:
          cache: false

  report:
    cmd: sh stage.sh report
    deps:
      - outputs/version.json
      - outputs/generations
      - outputs/classifier
      - outputs/student.json
      - outputs/students
      - outputs/pretrained
      - outputs/tuning
      - outputs/baselines/supervised
      - metrics.json
    params:
      [task, seed, model, max_length, precision, repetitions, patterns, calibrate, split, embedding,
       choose, pretrain, train, ipet, merge, distill, zero_shot, supervised]
    outs:
      - outputs/report.json
