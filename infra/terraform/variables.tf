variable "cluster_name" {
  description = "The cluster's name in events. On EKS, its name there."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^[A-Za-z0-9][\\w.-]{0,99}$", var.cluster_name))
    error_message = "Expected up to 100 letters, digits, dots, dashes and underscores."
  }
}

variable "name" {
  description = "What every resource's name starts with. Give each cluster in an account its own."
  type        = string
  default     = "unstick"
  nullable    = false

  validation {
    # With a route's name, it must fit in a role's 64 characters.
    condition     = can(regex("^[A-Za-z][A-Za-z0-9-]{0,19}$", var.name))
    error_message = "Expected up to 20 letters, digits and dashes."
  }
}

variable "host" {
  description = "Who reads the queue: a function (lambda), or `unstick worker` in the cluster (worker)."
  type        = string
  default     = "lambda"
  nullable    = false

  validation {
    condition     = contains(["lambda", "worker"], var.host)
    error_message = "Expected lambda or worker."
  }
  validation {
    condition     = var.host != "lambda" || (var.eks == null) != (var.connection_secret == null)
    error_message = "Give either eks or connection_secret, so that the function can reach the API server."
  }
  validation {
    condition     = var.host != "worker" || (var.eks == null && var.connection_secret == null)
    error_message = "Leave out eks and connection_secret: the worker uses its own ServiceAccount."
  }
}

variable "eks" {
  description = "An EKS cluster's API server. The certificate, in base64, is used when the function cannot ask EKS for it."
  type        = object({ endpoint = string, certificate_authority = optional(string) })
  default     = null

  validation {
    condition     = var.eks == null ? true : can(regex("^https://\\S+$", var.eks.endpoint))
    error_message = "Expected an https URL as the endpoint."
  }
  validation {
    condition     = try(var.eks.certificate_authority, null) == null ? true : startswith(var.eks.certificate_authority, "LS0tLS1CRUdJT")
    error_message = "Expected a PEM certificate in base64, as EKS gives it."
  }
}

variable "connection_secret" {
  description = "For any other cluster: the name or ARN of a secret with endpoint, certificateAuthority and token."
  type        = string
  default     = null

  validation {
    condition     = var.connection_secret == null || var.irsa != null
    error_message = "Give irsa too: outside EKS the exporter gets its role by IRSA."
  }
}

# An object, so that a plan can tell that it is set before the ARN is known.
variable "irsa" {
  description = "Gives the pods their roles by IRSA, in place of EKS Pod Identity."
  type        = object({ oidc_provider_arn = string })
  default     = null

  validation {
    condition     = var.irsa == null ? true : can(regex("^arn:[\\w-]+:iam::\\d{12}:oidc-provider/\\S+$", var.irsa.oidc_provider_arn))
    error_message = "Expected an OIDC provider's ARN."
  }
}

variable "namespace" {
  description = "Where the chart is installed. The roles trust no other."
  type        = string
  default     = "unstick"
  nullable    = false

  validation {
    condition     = can(regex("^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$", var.namespace))
    error_message = "Expected the name of a namespace."
  }
}

variable "mode" {
  description = "observe or enforce."
  type        = string
  default     = "observe"
  nullable    = false

  validation {
    condition     = contains(["observe", "enforce"], var.mode)
    error_message = "Expected observe or enforce."
  }
}

variable "enforce_namespaces" {
  description = "With enforce, the only namespaces where it acts. Empty is every namespace."
  type        = list(string)
  default     = []

  validation {
    # A null must not come to mean every namespace.
    condition     = can([for name in var.enforce_namespaces : regex("^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$", name)])
    error_message = "Expected a list of namespaces. For a pattern, see \"Enforcing by pattern\" in docs/tasks/enforce.md."
  }
  validation {
    condition     = var.mode == "enforce" || try(length(var.enforce_namespaces), 0) == 0
    error_message = "Set mode to enforce, or leave the list out."
  }
}

variable "quarantine_nodes" {
  description = "With enforce, taints suspect nodes for a while."
  type        = bool
  default     = false
  nullable    = false
}

variable "policy" {
  description = "The content of a policy file, as in yamldecode(file(\"policy.yaml\"))."
  type        = any
  default     = {}
  nullable    = false

  validation {
    condition     = can(keys(var.policy))
    error_message = "Expected an object. To use a file, write yamldecode(file(\"policy.yaml\"))."
  }
}

variable "routes" {
  description = "Webhooks and Slack channels, as in a routes file. Each secret is { secretsManager = NAME_OR_ARN }."
  type        = any
  default     = []
  nullable    = false

  validation {
    condition     = can([for route in var.routes : regex("^[a-z0-9][a-z0-9-]{0,39}$", route.name)])
    error_message = "Expected a list of routes, each with a name of up to 40 lower-case letters, digits and dashes."
  }
  validation {
    condition     = try(length(distinct([for route in var.routes : route.name])) == length(var.routes), true)
    error_message = "Two routes have the same name."
  }
  validation {
    condition     = try(alltrue([for route in var.routes : contains(keys(route), "webhook") != contains(keys(route), "slack")]), true)
    error_message = "Each route needs either webhook or slack."
  }
  validation {
    condition     = can([for route in var.routes : try(route.slack.url.secretsManager, route.webhook.signingKey.secretsManager)]) && !anytrue(try([for route in var.routes : can(route.webhook.url.env)], []))
    error_message = "In Lambda, Slack's url and a webhook's signingKey are { secretsManager = NAME_OR_ARN }, and no secret is { env = NAME }."
  }
}

variable "subscriptions" {
  description = "Your own queues (protocol sqs) and functions (lambda), by any name, and the events that each gets."
  type = map(object({
    protocol   = string
    arn        = string
    types      = optional(list(string))
    namespaces = optional(list(string))
    kinds      = optional(list(string))
    causes     = optional(list(string))
    failed_by  = optional(string)
  }))
  default  = {}
  nullable = false

  validation {
    condition     = alltrue([for each in var.subscriptions : contains(["sqs", "lambda"], each.protocol)])
    error_message = "Expected the protocol sqs or lambda."
  }
  validation {
    condition     = alltrue([for each in var.subscriptions : contains(["unstick", "owner"], coalesce(each.failed_by, "owner"))])
    error_message = "Expected failed_by to be unstick or owner."
  }
}

variable "max_concurrency" {
  description = "How many batches of ten messages the function handles together."
  type        = number
  default     = 4
  nullable    = false

  validation {
    condition     = contains(range(2, 1001), var.max_concurrency)
    error_message = "Expected a whole number from 2 to 1,000."
  }
}

variable "log_retention_days" {
  description = "One of CloudWatch's periods."
  type        = number
  default     = 30
  nullable    = false
}

variable "network" {
  description = "Puts the functions in a VPC, for a private API server or webhook."
  type        = object({ subnet_ids = list(string), security_group_ids = list(string) })
  default     = null
}

variable "alarm_topic_arn" {
  description = "A topic that is told when an alarm starts and ends."
  type        = string
  default     = null
}

variable "archives" {
  description = "The folder with reconcile.zip and notify.zip. By default, the module's own."
  type        = string
  default     = null
}

variable "tags" {
  description = "For every resource that takes tags."
  type        = map(string)
  default     = {}
  nullable    = false
}
