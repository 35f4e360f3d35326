import * as z from "zod";
import { firstIssue } from "../../events/envelope.ts";
import { readConfigFile } from "../../shared/files/config-file.ts";
import { UserError } from "../../shared/runtime/errors.ts";
import { settingsSchema } from "./settings.ts";

const idOf = (prefix: string) => z.string().regex(new RegExp(`^${prefix}-[0-9a-f]+$`), `expected ${prefix}-...`);

const appSettingsSchema = settingsSchema.safeExtend({
  stackName: z
    .string()
    .regex(/^[A-Za-z][A-Za-z0-9-]{0,127}$/, "expected letters, digits and dashes")
    .optional(),
  network: z
    .strictObject({
      vpcId: idOf("vpc"),
      subnetIds: z.array(idOf("subnet")).min(1),
      securityGroupIds: z.array(idOf("sg")).min(1),
    })
    .optional(),
  alarmTopicArn: z
    .string()
    .regex(/^arn:[\w-]+:sns:[\w-]+:\d{12}:\S+$/, "expected a topic's ARN")
    .optional(),
});

export type AppSettings = z.input<typeof appSettingsSchema>;

/** Checked, but as written: the function and the chart parse the policy themselves. */
export async function readSettings(source: unknown): Promise<AppSettings> {
  if (source === undefined) {
    const remedy = "Copy infra/aws/settings.example.yaml, fill it in and pass -c settings=FILE.";
    throw new UserError("There are no settings", remedy);
  }
  if (typeof source === "string") {
    await readConfigFile(source, appSettingsSchema, "settings");
    return readConfigFile(source, z.custom<AppSettings>(), "settings");
  }
  const { error } = appSettingsSchema.safeParse(source);
  if (error)
    throw new UserError(
      `The context's settings are not valid (${firstIssue(error)})`,
      "See docs/reference/settings.md.",
    );
  return z.custom<AppSettings>().parse(source);
}
