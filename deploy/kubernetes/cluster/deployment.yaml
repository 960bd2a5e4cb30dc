apiVersion: apps/v1
kind: Deployment
metadata:
  name: spanline
spec:
  replicas: 3
  # A new worker is there to take the tasks before an old one gives them up.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  minReadySeconds: 10
  selector:
    matchLabels:
      app.kubernetes.io/name: spanline
  template:
    metadata:
      labels:
        app.kubernetes.io/name: spanline
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8083"
    spec:
      serviceAccountName: spanline
      enableServiceLinks: false
      # 15 s more than worker.shutdown_timeout.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: spanline
      containers:
        - name: worker
          image: spanline:0.1.0
          args: [run, /etc/spanline/spanline.conf]
          env:
            - name: SPANLINE_TOKEN
              valueFrom:
                secretKeyRef: {name: spanline-api, key: token}
          ports:
            - {name: api, containerPort: 8083}
          # A day, because a worker in a cluster waits here for Kafka, and a restart would not help.
          startupProbe:
            httpGet: {path: /health, port: api}
            periodSeconds: 2
            failureThreshold: 43200
          readinessProbe:
            httpGet: {path: /health, port: api}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /health, port: api}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # docs/guide/deployment.md works these out from the benchmark's figures.
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/spanline, readOnly: true}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: plugins, mountPath: /plugins, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: spanline}
        - name: secrets
          secret: {secretName: spanline-secrets, optional: true, defaultMode: 0440}
        - name: plugins
          emptyDir: {sizeLimit: 256Mi}
        # Above worker.max_spill, so that too large a transaction is an error and not an eviction.
        - name: tmp
          emptyDir: {sizeLimit: 10Gi}
