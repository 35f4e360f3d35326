import type { Engine } from "../../events/published.ts";
import type { StringMap } from "../kubernetes/objects/meta.ts";

/** The engine's word for a concept, such as a DAG or a run, and the label that holds its name. */
type Part = [noun: string, label: string];

interface Row {
  name: string;
  /** A pod belongs to the engine if it has the first of these labels. Together the labels identify a run. */
  run: [Part, ...Part[]];
  task?: Part;
}

/** The first row that fits wins. */
const ENGINES: Row[] = [
  {
    name: "Airflow",
    run: [
      ["DAG", "dag_id"],
      ["run", "run_id"],
    ],
    task: ["task", "task_id"],
  },
  { name: "Nextflow", run: [["run", "nextflow.io/runName"]], task: ["process", "nextflow.io/processName"] },
  { name: "Flyte", run: [["run", "flyte.org/run"]], task: ["action", "flyte.org/action"] },
  { name: "Flyte", run: [["execution", "execution-id"]], task: ["node", "node-id"] },
  { name: "Tekton", run: [["PipelineRun", "tekton.dev/pipelineRun"]], task: ["task", "tekton.dev/pipelineTask"] },
  { name: "Tekton", run: [["TaskRun", "tekton.dev/taskRun"]] },
  { name: "Dask", run: [["cluster", "dask.org/cluster-name"]] },
  {
    name: "GitLab",
    run: [["project", "project.runner.gitlab.com/name"]],
    task: ["job pod", "job.runner.gitlab.com/pod"],
  },
  { name: "GitLab", run: [["job pod", "job.runner.gitlab.com/pod"]] },
  { name: "Prefect", run: [["flow run", "prefect.io/flow-run-id"]] },
  { name: "Kubeflow Pipelines", run: [["run", "pipeline/runid"]] },
];

export const ENGINE_LABELS = ENGINES.flatMap(({ run, task }) =>
  [...run, ...(task ? [task] : [])].map(([, label]) => label),
);

export function engineOf(labels: StringMap): Engine | undefined {
  const row = ENGINES.find(({ run: [[, label]] }) => labels[label]);
  const named = (parts: Part[]) =>
    parts.flatMap(([noun, label]) => (labels[label] ? `${noun} ${labels[label]}` : [])).join(", ");
  return row && { name: row.name, run: named(row.run), task: (row.task && named([row.task])) || undefined };
}

/** As in "Airflow DAG etl, run nightly, task load". */
export const describeEngine = ({ name, run, task }: Engine) => `${name} ${run}${task ? `, ${task}` : ""}`;
