// MLflow's client prints links whose path is in the fragment, which only the browser sees.
function follow() {
  const [, path] = location.hash.match(/^#\/(experiments\/\d+(?:\/runs\/[0-9a-f]{32})?)(?:[/?]|$)/) ?? [];
  if (path) location.replace(`/mlflow/${path}/`);
}

follow();
addEventListener("hashchange", follow);
