# One resource of each sort that a built-in policy would patch, both typed and as a manifest.
terraform {
  required_providers {
    kubernetes = { source = "registry.terraform.io/hashicorp/kubernetes" }
  }
}

provider "kubernetes" {}

variable "namespace" {}
variable "image" { default = "example/app:1" }

locals {
  old_zone = "failure-domain.beta.kubernetes.io/zone"
  pod_specs = { for name in ["deployment", "statefulset", "daemonset"] : name => {
    containers = [{
      name = "app"
      # The provider fails any update of a DaemonSet's template, over an annotation of Kubernetes' own.
      image     = name == "daemonset" ? "example/app:1" : var.image
      resources = { requests = { memory = "32Mi" } }
    }]
    topologySpreadConstraints = [{
      topologyKey       = local.old_zone
      maxSkew           = 1
      whenUnsatisfiable = "DoNotSchedule"
      labelSelector     = { matchLabels = { app = "manifest-${name}" } }
    }]
  } }
}

resource "kubernetes_manifest" "workload" {
  for_each = { deployment = "Deployment", statefulset = "StatefulSet", daemonset = "DaemonSet" }
  manifest = {
    apiVersion = "apps/v1"
    kind       = each.value
    metadata   = { name = "manifest-${each.key}", namespace = var.namespace }
    spec = {
      selector = { matchLabels = { app = "manifest-${each.key}" } }
      template = {
        metadata = { labels = { app = "manifest-${each.key}" } }
        spec     = local.pod_specs[each.key]
      }
    }
  }
}

resource "kubernetes_manifest" "service" {
  manifest = {
    apiVersion = "v1"
    kind       = "Service"
    metadata   = { name = "manifest", namespace = var.namespace }
    spec       = { type = "LoadBalancer", ports = [{ port = 80, protocol = "TCP" }] }
  }
}

resource "kubernetes_service_v1" "typed" {
  wait_for_load_balancer = false
  metadata {
    name      = "typed"
    namespace = var.namespace
  }
  spec {
    type = "LoadBalancer"
    port { port = 80 }
  }
}

resource "kubernetes_deployment_v1" "typed" {
  wait_for_rollout = false
  metadata {
    name      = "typed-deployment"
    namespace = var.namespace
  }
  spec {
    selector { match_labels = { app = "typed-deployment" } }
    template {
      metadata { labels = { app = "typed-deployment" } }
      spec {
        container {
          name  = "app"
          image = var.image
        }
        affinity {
          pod_anti_affinity {
            required_during_scheduling_ignored_during_execution {
              topology_key = local.old_zone
              label_selector { match_labels = { app = "typed-deployment" } }
            }
          }
        }
      }
    }
  }
}

resource "kubernetes_stateful_set_v1" "typed" {
  wait_for_rollout = false
  metadata {
    name      = "typed-statefulset"
    namespace = var.namespace
  }
  spec {
    service_name = "typed"
    replicas     = 1
    selector { match_labels = { app = "typed-statefulset" } }
    template {
      metadata { labels = { app = "typed-statefulset" } }
      spec {
        container {
          name  = "app"
          image = var.image
        }
        topology_spread_constraint {
          topology_key = local.old_zone
          label_selector { match_labels = { app = "typed-statefulset" } }
        }
      }
    }
  }
}

resource "kubernetes_job_v1" "typed" {
  wait_for_completion = false
  metadata {
    name      = "typed-job"
    namespace = var.namespace
  }
  spec {
    template {
      metadata { labels = { app = "typed-job" } }
      spec {
        restart_policy = "Never"
        container {
          name  = "app"
          image = "example/app:1"
        }
        topology_spread_constraint {
          topology_key = local.old_zone
          label_selector { match_labels = { app = "typed-job" } }
        }
      }
    }
  }
}

resource "kubernetes_cron_job_v1" "typed" {
  metadata {
    name      = "typed-cronjob"
    namespace = var.namespace
  }
  spec {
    schedule = "0 0 1 1 *"
    job_template {
      metadata {}
      spec {
        template {
          metadata { labels = { app = "typed-cronjob" } }
          spec {
            restart_policy = "Never"
            container {
              name  = "app"
              image = var.image
            }
            topology_spread_constraint {
              topology_key = local.old_zone
              label_selector { match_labels = { app = "typed-cronjob" } }
            }
          }
        }
      }
    }
  }
}

# The provider waits for a Pod to run, and no kubelet is there, so this one is only a manifest.
resource "kubernetes_manifest" "pod" {
  manifest = {
    apiVersion = "v1"
    kind       = "Pod"
    metadata   = { name = "bare", namespace = var.namespace }
    spec       = merge(local.pod_specs.deployment, { containers = [{ name = "app", image = "example/app:1" }] })
  }
}
