package onceql;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.security.DigestInputStream;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.zip.GZIPInputStream;
import org.apache.flink.api.common.cache.DistributedCache.DistributedCacheEntry;
import org.apache.flink.core.fs.Path;
import org.apache.flink.runtime.util.EnvironmentInformation;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.util.IOUtils;
import org.apache.flink.util.InstantiationUtil;
import org.apache.flink.util.StringUtils;

/** What `runners/application/record.py` wrote of a job. Nothing that differs from it is run. */
final class JobRecord {
    private final JsonNode facts;
    private final byte[] graph;

    private JobRecord(JsonNode facts, byte[] graph) {
        this.facts = facts;
        this.graph = graph;
    }

    static JobRecord read(String digest, List<String> parts) throws Exception {
        ByteArrayOutputStream whole = new ByteArrayOutputStream();
        for (String part : parts) {
            whole.write(Files.readAllBytes(Paths.get(part)));
        }
        require(digest.equals(StringUtils.byteToHexString(sha256().digest(whole.toByteArray()))), "its plan");
        try (DataInputStream in = new DataInputStream(new GZIPInputStream(new ByteArrayInputStream(whole.toByteArray())))) {
            JobRecord record = new JobRecord(new ObjectMapper().readTree(section(in)), section(in));
            String found = EnvironmentInformation.getVersion();
            require(found.startsWith(record.facts.get("flink").asText() + "."), "Flink " + found);
            return record;
        }
    }

    String jobId() {
        return facts.get("job_id").asText();
    }

    /** Null for a job that starts with no state. */
    String firstState() {
        return facts.get("state").textValue();
    }

    /** Those of its checkpoints, and of the savepoints at which it is stopped. */
    String[] stateFolders() {
        return new String[] {facts.get("checkpoints").asText(), facts.get("savepoints").asText()};
    }

    <T> T graph(ClassLoader loader) throws Exception {
        return InstantiationUtil.deserializeObject(graph, loader);
    }

    List<File> fetchJars() throws Exception {
        List<File> jars = new ArrayList<>();
        for (JsonNode digest : facts.get("jars")) {
            jars.add(fetch(digest.asText()));
        }
        return jars;
    }

    /** Points the entries of a graph's distributed cache to copies on this machine. */
    void fetchFiles(Map<String, DistributedCacheEntry> cache) throws Exception {
        for (Map.Entry<String, DistributedCacheEntry> entry : cache.entrySet()) {
            String copy = fetch(facts.get("files").get(entry.getKey()).asText()).toURI().toString();
            entry.setValue(new DistributedCacheEntry(copy, entry.getValue().isExecutable, null, entry.getValue().isZipped));
        }
    }

    private File fetch(String digest) throws Exception {
        Path kept = new Path(facts.get("shelf").asText(), digest);
        File copy = File.createTempFile("onceql-", ".jar");
        copy.deleteOnExit();
        MessageDigest read = sha256();
        try (InputStream in = new DigestInputStream(kept.getFileSystem().open(kept), read)) {
            IOUtils.copyBytes(in, new FileOutputStream(copy), 1 << 16, true);
        }
        require(digest.equals(StringUtils.byteToHexString(read.digest())), kept.toString());
        return copy;
    }

    private static byte[] section(DataInputStream in) throws IOException {
        byte[] bytes = new byte[in.readInt()];
        in.readFully(bytes);
        return bytes;
    }

    private static MessageDigest sha256() throws Exception {
        return MessageDigest.getInstance("SHA-256");
    }

    private static void require(boolean isAsRecorded, String what) {
        if (!isAsRecorded) {
            throw new IllegalStateException("onceql won't start the job: " + what + " is not the one on record");
        }
    }
}
