// What every page runs.
import "./actions.js";
import "./keys.js";
import "./live.js";
import "./mlflow_links.js";
import "./posting.js";
import "./times.js";
