// This runs before MLflow's UI, and sets the preferences that the UI keeps in the browser.
// MLflow shows a saved view only until the page is reloaded, so the view is made the user's own.
// If any of this fails, the link still opens the saved view.
function start(firstPage) {
  const unlessSet = (key, value) => {
    if (localStorage.getItem(key) === null) localStorage.setItem(key, JSON.stringify(value));
  };
  unlessSet("mlflow.workflowType_v1", "machine_learning");
  unlessSet("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", true);

  const narrow = window.innerWidth < 700;
  if (narrow) {
    new MutationObserver((_, observer) => {
      const toggle = document.querySelector('[aria-label="Toggle sidebar"]');
      if (!toggle) return;
      observer.disconnect();
      toggle.click();
    }).observe(document.documentElement, { childList: true, subtree: true });
  }

  if (!location.hash) history.replaceState(null, "", firstPage);
  const link = /^#\/experiments\/(\w+)\/runs\?viewStateShareKey=(pet-\w+)&/.exec(location.hash);
  if (!link) return;
  const [, experiment, view] = link;
  const request = new XMLHttpRequest(); // It is synchronous, so that the UI waits for it.
  request.open("GET", `ajax-api/2.0/mlflow/experiments/get?experiment_id=${experiment}`, false);
  request.send();
  const { tags } = JSON.parse(request.responseText).experiment;
  const tag = tags.find(({ key }) => key === `mlflow.sharedViewState.${view}`);
  const state = JSON.parse(JSON.parse(tag.value).state);
  if (narrow) state.columnWidths["attributes.`Run Name`"] = 160;
  const key = `MLflowLocalStorage-1.1-ExperimentPage-["${experiment}"]-ReactComponentState`;
  localStorage.setItem(key, JSON.stringify({ ...JSON.parse(localStorage.getItem(key)), ...state }));
  history.replaceState(null, "", location.hash.replace(`viewStateShareKey=${view}&`, ""));
}
