import { type Command, Option } from "commander";
import { examples, listArgument, namespaceArgument, outputOption, policyOption, withCluster } from "../flags.ts";

export function addDoctor(program: Command): void {
  withCluster(program.command("doctor"))
    .summary("check an installation, and say how to fix it")
    .description(
      "Check the CRDs, the kinds of job and their declarations, the signals for hangs, the rights, the pause, overdue checks, held jobs, undelivered events, " +
        "the queue and the topic. It changes nothing.\n\nExits with 0 if all is well, 2 if a check failed, and 1 on an error.",
    )
    .addOption(
      new Option("--for <part>", "whose rights to check; the function is the Lambda or the worker")
        .choices(["run", "exporter", "function"])
        .default("run"),
    )
    .option("--as <user>", "check this user's rights instead of your own")
    .option("--as-group <group>", "check this group's rights instead of your own")
    .option("--enforce", "check the rights to enforce as well")
    .option("--enforce-namespaces <names>", "check the rights to enforce in these", listArgument)
    .option("--quarantine-nodes", "check the right to taint nodes as well")
    .option("--namespaces <names>", "check the rights to watch only these", listArgument)
    .option("-n, --home-namespace <name>", "unstick's own namespace; by default, where its Lease is", namespaceArgument)
    .addOption(policyOption())
    .option("--queue-url <url>", "check this SQS queue, with your own AWS credentials")
    .option("--topic-arn <arn>", "check this SNS topic, with your own AWS credentials")
    .addOption(outputOption("json", "yaml"))
    .addHelpText(
      "after",
      examples(
        "unstick doctor --enforce",
        "unstick doctor --for exporter --as system:serviceaccount:unstick:unstick-exporter",
        'unstick doctor --for function --as-group unstick:reconcile --queue-url "$QUEUE_URL" --topic-arn "$TOPIC_ARN"',
      ),
    )
    .action(async (flags) => (await import("../doctor/doctor.ts")).doctor(flags));
}
