import { environmentAgent } from "../../shared/runtime/proxy.ts";

// The SDK is bundled, so its notice about future releases on Node 20 would only break up the JSON log.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";

/** The SDK has no time-out of its own, and without the last flag only warns when one passes. */
export function awsSettings(requestTimeout: number) {
  const timeouts = { connectionTimeout: 3000, requestTimeout, throwOnRequestTimeout: true };
  return { requestHandler: { ...timeouts, httpsAgent: environmentAgent() } };
}
