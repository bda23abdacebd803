# x-stance (Vamvas and Sennrich, 2020). docs/datasets.md says where to get the data.
data:
  labeled: data/xstance/train.jsonl
  test: data/xstance/test.jsonl
  language_column: language
labels: [FAVOR, AGAINST]
verbalizer: {FAVOR: Yes, AGAINST: No}  # for rows in any other language
languages:
  de: {FAVOR: Ja, AGAINST: Nein}
  fr: {FAVOR: Oui, AGAINST: Non}
# The patterns of Schick and Schütze (2021).
patterns:
  quoted: '"{question}"{sep}{mask}. "{comment}"'
  plain: "{question}{sep}{mask}. {comment}"
metrics: [macro_f1_by_language.de, macro_f1_by_language.fr]
