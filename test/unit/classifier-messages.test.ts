import { describe, expect, test } from "vitest";
import { diagnose, diagnoseJobEvent, PATTERNS } from "../../shared/classifier/messages/diagnose.ts";
import { scrub } from "../../shared/kubernetes/objects/privacy.ts";

const rules = Object.entries(PATTERNS).flatMap(([step, list]) => list.map((rule) => [step, rule.id, rule]));
const causeOf = (step, message, patterns = []) => diagnose(step, { reason: "ErrImagePull", message }, patterns).cause;

test.each(rules)("%s: the example of %s is matched by that rule", (step, id, { example, reason = "Failed", cause }) => {
  expect(diagnose(step, { reason, message: example }, [])).toEqual({ step, rule: id, cause });
});

describe("wordings from the sources", () => {
  test.each([
    [
      "ImageNotFound",
      "Error response from daemon: manifest for 1.dkr.ecr.example.com/a:1 not found: manifest unknown: Requested image not found",
    ],
    ["ImageNotFound", "name unknown: The repository with name 'train' does not exist in the registry with id '1'"],
    [
      "ImageNotFound",
      "reading manifest v1 in quay.io/team/a: unknown: Tag v1 was deleted or has expired. To pull, revive via time machine",
    ],
    ["ImageNotFound", "reading manifest v1 in harbor.example.com/team/a: unknown: artifact team/a:v1 not found"],
    ["ImageNotFound", "Error: image team/train:v1 not found"],
    ["ImageNotFound", "Error: Status 404 trying to pull repository team/train: 404 page not found"],
    ["ImageNotFound", 'name unknown: Repository "team" not found'],
    ["ImagePullDenied", "denied: Your authorization token has expired. Reauthenticate and try again."],
    ["ImagePullDenied", "unable to retrieve auth token: invalid username/password: unauthorized: Please login"],
    ["ImagePullDenied", "Requesting bearer token: invalid status code from registry 403 (Forbidden)"],
    ["ImagePullDenied", "denied: client with IP '192.0.2.1' is not allowed access"],
    ["ImagePullDenied", "failed to authorize: failed to fetch anonymous token: unexpected status: 401"],
    ["ImagePullDenied", "unknown: current image with 3 vulnerabilities cannot be pulled due to configured policy"],
    [
      "RegistryRateLimited",
      "Head https://public.ecr.aws/v2/a/manifests/1: 403 Forbidden: Quota exceeded for quota metric",
    ],
    [
      "RegistryRateLimited",
      "error parsing HTTP 429 response body: invalid character 'T' looking for beginning of value",
    ],
    ["RegistryRateLimited", "Egress is over the account limit"],
    ["ImagePullFailed", "Requesting bearer token: invalid status code from registry 502 (Bad Gateway)"],
    [
      "ImagePullFailed",
      "(Mirrors also failed: [mirror.example.com/a:1: dial tcp: connect: connection refused]): docker.io/a:1: manifest unknown",
    ],
    [
      "ImagePullFailed",
      'error getting credentials - err: exec: "docker-credential-gcr": executable file not found in $PATH',
    ],
    ["ImagePullFailed", 'Head "https://registry.example.com/v2/a/manifests/1": Forbidden: proxy: i/o timeout'],
    ["ImagePullFailed", "reading blob sha256:ab: fetching blob: blob unknown to registry"],
    [
      "ImagePlatformMismatch",
      'choosing image instance: no image found in image index for architecture "arm64", variant "v8", OS "linux"',
    ],
  ])("a pull is %s: %s", (cause, message) => {
    expect(causeOf("pull", message)).toBe(cause);
  });

  test.each([
    [
      "CommandNotFound",
      "container create failed: executable file `python3` not found in $PATH: No such file or directory",
    ],
    ["CommandNotFound", 'starting container process caused "exec: \\"./run.sh\\": permission denied": unknown'],
    [
      "CommandNotFound",
      'unable to start container process: exec: "python train.py": executable file not found in $PATH',
    ],
    // The node supplies this one, and may still be installing its driver.
    [
      "ContainerCreateFailed",
      'unable to start container process: exec: "nvidia-smi": executable file not found in $PATH',
    ],
    [
      "InvalidContainer",
      'error mounting "/a" to rootfs at "/b": not a directory: unknown: Are you trying to mount a directory onto a file',
    ],
    ["InvalidContainer", "Error response from daemon: Minimum memory limit allowed is 6MB"],
    ["GpuFault", "nvidia-container-cli: initialization error: driver error: timed out: unknown"],
    [
      "ContainerCreateFailed",
      "Kubelet may be retrying requests that are timing out in CRI-O due to system load: name is reserved",
    ],
    ["ContainerCreateFailed", "context deadline exceeded"],
    ["ContainerCreateFailed", 'secrets "hub" is forbidden: no relationship found between node and this object'],
  ])("a container is %s: %s", (cause, message) => {
    expect(causeOf("container", message)).toBe(cause);
  });
});

describe("a site's patterns", () => {
  test("come before the built-in rules, and ignore case", () => {
    const patterns = [{ message: "Mirror * is SYNCING", cause: "ImagePullFailed" }];
    expect(causeOf("pull", "manifest unknown: mirror eu-1 is syncing", patterns)).toBe("ImagePullFailed");
    expect(causeOf("pull", "manifest unknown", patterns)).toBe("ImageNotFound");
  });

  // A backtracking matcher would not finish these in the lifetime of the test run.
  test("cannot hang the classifier, and nor can a huge message", () => {
    const patterns = [{ message: `${"a*".repeat(200)}b`, cause: "NodeFault" }];
    for (const filler of ["a", "\\", '"', " ", "a/", ": ", 'exec: "', "exceed "]) {
      const huge = filler.repeat(1_000_000);
      expect(causeOf("pull", `${huge}: manifest unknown`, patterns)).toBe("ImageNotFound");
      expect(causeOf("container", huge, patterns)).toBe("ContainerCreateFailed");
      expect(causeOf("create", huge, patterns)).toBe("PodCreateFailed");
      expect(scrub(huge).length).toBeLessThanOrEqual(600);
    }
  });
});

describe("what leaves the cluster", () => {
  test.each([
    [
      'Get "https://bucket.example.com/blob?X-Amz-Signature=hunter2&x=1": EOF',
      'Get "https://bucket.example.com/blob?[redacted]": EOF',
    ],
    [
      "status from GET https://a.example.com/token?key=hunter2: 502 Bad Gateway",
      "status from GET https://a.example.com/token?[redacted]: 502 Bad Gateway",
    ],
    [
      "proxyconnect https://bob:hunter2@proxy.example.com refused",
      "proxyconnect https://[redacted]@proxy.example.com refused",
    ],
    ["mount error: -o username=bob,password=hunter2,vers=3", "mount error: -o username=bob,password=[redacted],vers=3"],
    ["header Bearer hunter2hunter2hunter2 was refused", "header Bearer [redacted] was refused"],
    ['exec: "train --key hunter2": executable file not found', 'exec: "[redacted]": executable file not found'],
    ['exec: "/hunter2": stat /hunter2: no such file', 'exec: "[redacted]": no such file'],
    [
      'Exec lifecycle hook ([sh hunter2]) for Container "a" failed, message: "hunter2"',
      "Exec lifecycle hook failed: [redacted]",
    ],
    ['env[0].name: Invalid value: "KEY=hunter2": not valid', 'env[0].name: Invalid value: "[redacted]": not valid'],
    ["line one\n\u001b[31mline two", "line one [31mline two"],
  ])("%s", (message, scrubbed) => {
    expect(scrub(message)).toBe(scrubbed);
  });
});

test("the empty Event that an MPIJob v1 sends with a refusal is passed over", () => {
  expect(diagnoseJobEvent({ reason: "FailedCreatePod", message: "Created worker pod: " }, [])).toBeUndefined();
});

test.each(["worker", "launcher"])("an MPIJob's Event about its refused %s is read", (role) => {
  const message = `${role} pod created failed: pods "a" is forbidden: no PriorityClass with name high was found`;
  expect(diagnoseJobEvent({ reason: "MPIJobFailed", message }, [])?.cause).toBe("PodClassMissing");
});

test("a message that was copied from a web page, with no-break spaces, has the same cause", () => {
  const message = 'secret "hub" not found'.replaceAll(" ", "\u00a0");
  expect(diagnose("container", { reason: "CreateContainerConfigError", message }, []).cause).toBe("SecretMissing");
});
