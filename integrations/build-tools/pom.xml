<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.tenon</groupId>
    <artifactId>tenon-parent</artifactId>
    <version>0.1.0</version>
    <relativePath>../..</relativePath>
  </parent>
  <artifactId>tenon-build-tools</artifactId>
  <description>What the Maven and Gradle plugins share.</description>

  <properties>
    <!-- These classes run inside Maven and Gradle, which need not be on Java 25. -->
    <maven.compiler.release>17</maven.compiler.release>
  </properties>
</project>
