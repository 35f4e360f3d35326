locals {
  # The chart binds the function's rights to this group.
  rbac_group = "unstick:reconcile"

  # As installationFileSchema in hosts/aws/lambda-settings.ts has it.
  installation = merge(local.quarantine, {
    version = 1
    # A conditional cannot choose between a list and a boolean.
    enforce = [var.mode == "enforce", var.enforce_namespaces][length(var.enforce_namespaces) > 0 ? 1 : 0]
    home    = var.namespace
    policy  = var.policy
  })
  quarantine = var.quarantine_nodes ? { quarantineNodes = true } : {}

  connection = var.eks == null ? { UNSTICK_CONNECTION_SECRET = var.connection_secret } : {
    UNSTICK_EKS_ENDPOINT = var.eks.endpoint
    UNSTICK_EKS_CA       = var.eks.certificate_authority
    UNSTICK_STS_HOST     = "sts.${local.region}.${data.aws_partition.this.dns_suffix}"
  }

  reconcile_function = {
    bundle      = "reconcile"
    description = "unstick: checks unhealthy jobs, and replaces a pod, or requeues or fails the job"
    memory_size = 1024
    environment = merge({ for name, value in local.connection : name => value if value != null }, {
      # A layer would need a zip, which the aws provider cannot make.
      UNSTICK_INSTALLATION   = base64gzip(jsonencode(local.installation))
      UNSTICK_CLUSTER_NAME   = var.cluster_name
      UNSTICK_TOPIC_ARN      = local.topic_arn
      UNSTICK_NODE_TOPIC_ARN = local.node_topic_arn
    })
    too_large       = "Leave out eks.certificate_authority, shorten the policy, or use host worker."
    queue           = "changes"
    batch_size      = 10
    max_concurrency = var.max_concurrency
    secrets         = compact([var.connection_secret])
    rights = concat(
      [{ Action = ["sns:Publish"], Resource = [local.topic_arn, local.node_topic_arn] }],
      var.eks == null ? [] : [{ Action = ["eks:DescribeCluster"], Resource = [local.cluster_arn] }],
    )
  }
}

resource "aws_eks_access_entry" "reconcile" {
  count = var.eks == null ? 0 : 1

  cluster_name      = var.cluster_name
  principal_arn     = aws_iam_role.function["reconcile"].arn
  kubernetes_groups = [local.rbac_group]
  tags              = var.tags
}
