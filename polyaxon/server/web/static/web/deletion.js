// What a deletion would take, and the question to ask before it.
import { api } from "./api.js";

export async function previewDeletion(ids) {
  const { summary, notes } = await api("GET", `experiments/deletion-preview/?ids=${ids}`);
  const question = [`Delete ${summary}, with all logs, metrics and outputs?`, ...notes, "This cannot be undone."];
  return { summary, question: question.join(" ") };
}
