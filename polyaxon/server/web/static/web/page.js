// What every page runs.
import "./actions.js";
import "./keys.js";
import "./live.js";
import "./times.js";
