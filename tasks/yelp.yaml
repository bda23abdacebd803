# Yelp reviews' stars (Zhang, Zhao and LeCun, 2015). docs/datasets.md says where to get the data.
data:
  labeled: data/yelp/train.jsonl
  test: data/yelp/test.jsonl
  label_names: {1: 1 star, 2: 2 stars, 3: 3 stars, 4: 4 stars, 5: 5 stars}
question: How many stars does this review give?
verbalizer: {1 star: terrible, 2 stars: bad, 3 stars: okay, 4 stars: good, 5 stars: great}
# The four patterns of Schick and Schütze (2021). Reviews are long, so two run by default.
patterns:
  was: "It was {mask}. {text}"
  overall: "{text}. All in all, it was {mask}."
  just: {template: "Just {mask}!{sep}{text}", optional: true}
  summary: {template: "{text}{sep}In summary, the restaurant is {mask}.", optional: true}
