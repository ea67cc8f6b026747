# Each week, rewrites the states that are not under their key's current version.
# It changes no configuration, so it needs only to read the repository.
#
# Set the image and the ConfigMap. Give the service account its cloud role (EKS Pod Identity,
# GKE or AKS workload identity), and create the Secret:
#   kubectl create secret generic tofuseal-git --from-literal=username=... --from-literal=password=...
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tofuseal
  # On AKS:
  # annotations: {azure.workload.identity/client-id: CLIENT_ID}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: tofuseal
data:
  REPOSITORY: https://git.example.com/infra.git
  TOFUSEAL_BACKUP_DIR: s3://example-backups/tofuseal/
  TOFUSEAL_LOCK_TIMEOUT: 5m
  # With "true", backups and old versions are moved off old key versions too, and the job fails while anything needs one.
  RETIRE: "false"
  CI: "true"
  ARM_USE_AKS_WORKLOAD_IDENTITY: "true" # Only the azurerm backend reads it.
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: tofuseal-rotate
spec:
  schedule: "17 3 * * 1"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A repeated run only finishes what is left.
      backoffLimit: 3
      activeDeadlineSeconds: 3600
      template:
        metadata:
          labels:
            azure.workload.identity/use: "true" # AKS gives its token only to pods with this label.
        spec:
          serviceAccountName: tofuseal
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            fsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          volumes:
            - name: work
              emptyDir: {}
          containers:
            - name: rotate
              image: registry.example.com/tofuseal:VERSION # built from pipelines/docker/Dockerfile
              workingDir: /work
              command: [bash, -euc]
              args:
                - |
                  git clone --quiet --depth=1 \
                    --config credential.helper='!f() { echo "username=$GIT_USERNAME"; echo "password=$GIT_PASSWORD"; }; f' \
                    -- "$REPOSITORY" repository
                  cd repository
                  # The signal for an evicted pod must reach tofuseal, so that it releases its locks.
                  tofuseal re-encrypt ./... &
                  trap 'kill $!; wait; exit 1' TERM
                  wait $!
                  [ "$RETIRE" != true ] || exec tofuseal retire ./... --yes
              envFrom:
                - configMapRef: {name: tofuseal}
              env:
                - name: GIT_USERNAME
                  valueFrom: {secretKeyRef: {name: tofuseal-git, key: username}}
                - name: GIT_PASSWORD
                  valueFrom: {secretKeyRef: {name: tofuseal-git, key: password}}
              volumeMounts:
                - {name: work, mountPath: /work}
              resources:
                requests: {cpu: 250m, memory: 512Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
