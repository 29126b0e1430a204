// What every page runs.
import "./actions.js";
import "./keys.js";
import "./live.js";
import "./posting.js";
import "./times.js";
