apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: spanline
spec:
  # A second replica would have a position of its own, and send everything again. See ../cluster.
  replicas: 1
  serviceName: spanline
  # With OrderedReady, a pod that cannot start would block the update that mends it.
  podManagementPolicy: Parallel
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
          # Holds off the other probes while the worker starts.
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
            - {name: data, mountPath: /var/lib/spanline}
      volumes:
        - name: config
          configMap: {name: spanline}
        - name: secrets
          secret: {secretName: spanline-secrets, optional: true, defaultMode: 0440}
        - name: plugins
          emptyDir: {sizeLimit: 256Mi}
        - name: tmp
          emptyDir: {sizeLimit: 10Gi}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
