import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassModel;
import java.lang.classfile.CodeElement;
import java.lang.classfile.MethodModel;
import java.lang.classfile.instruction.InvokeDynamicInstruction;
import java.lang.classfile.instruction.InvokeInstruction;
import java.lang.classfile.instruction.LineNumber;
import java.net.URI;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * JudgeCalls JAVA_HOME CLASS_PATH CALLS reads lines of "CALLER LINE CALLEE", with tabs between, and
 * answers each with "right", "wrong" or "unknown". It knows only the class files. A call is right
 * if that line of the caller invokes a method of the callee's name.
 */
public final class JudgeCalls {
  private final List<Path> modules;
  private final URLClassLoader classPath;
  private final Map<String, Optional<ClassModel>> classes = new HashMap<>();

  private JudgeCalls(FileSystem runtime, URLClassLoader classPath) throws IOException {
    try (Stream<Path> all = Files.list(runtime.getPath("/modules"))) {
      this.modules = all.toList();
    }
    this.classPath = classPath;
  }

  private record Method(String owner, String name) {
    static Method parse(String text) {
      int dot = text.lastIndexOf('.');
      return new Method(
          text.substring(0, Math.max(dot, 0)).replace('.', '/'), text.substring(dot + 1));
    }
  }

  private Optional<ClassModel> load(String name) {
    try {
      for (Path module : modules) {
        Path file = module.resolve(name + ".class");
        if (Files.exists(file)) {
          return Optional.of(ClassFile.of().parse(file));
        }
      }
      URL url = classPath.findResource(name + ".class");
      if (url == null) {
        return Optional.empty();
      }
      try (InputStream in = url.openStream()) {
        return Optional.of(ClassFile.of().parse(in.readAllBytes()));
      }
    } catch (IOException e) {
      throw new IllegalStateException(name, e);
    }
  }

  // A frame has no signature, so every overload counts. Code without line numbers is on line 0.
  private static List<CodeElement> codeOnLine(ClassModel type, String name, int wanted) {
    List<CodeElement> found = new ArrayList<>();
    for (MethodModel method : type.methods()) {
      if (!method.methodName().equalsString(name) || method.code().isEmpty()) {
        continue;
      }
      int line = 0;
      for (CodeElement element : method.code().get()) {
        if (element instanceof LineNumber number) {
          line = number.line();
        } else if (line == wanted) {
          found.add(element);
        }
      }
    }
    return found;
  }

  private static boolean calls(CodeElement element, Method callee) {
    return element instanceof InvokeInstruction invoke
        && invoke.name().equalsString(callee.name)
        && (!callee.name.equals("<init>") || invoke.owner().name().equalsString(callee.owner));
  }

  // The JVM links these at run time: to an adapter in java.lang.invoke, or from one to anything.
  private static boolean mayCall(CodeElement element, Method callee) {
    boolean isAdapter = callee.owner.startsWith("java/lang/invoke/");
    if (element instanceof InvokeInstruction invoke
        && invoke.owner().asInternalName().matches("java/lang/invoke/(Method|Var)Handle")) {
      return isAdapter || invoke.name().stringValue().matches("linkTo.*|invokeBasic");
    }
    return isAdapter && element instanceof InvokeDynamicInstruction;
  }

  private String judge(Method caller, int line, Method callee) {
    Optional<ClassModel> type = classes.computeIfAbsent(caller.owner, this::load);
    // The JVM may generate the holders of lambda forms anew, with other methods.
    if (type.isEmpty() || caller.owner.matches("java/lang/invoke/.*\\$Holder")) {
      return "unknown";
    }
    List<CodeElement> code = codeOnLine(type.get(), caller.name, line);
    if (code.stream().anyMatch(element -> calls(element, callee))) {
      return "right";
    }
    return code.stream().anyMatch(element -> mayCall(element, callee)) ? "unknown" : "wrong";
  }

  public static void main(String[] args) throws IOException {
    List<URL> urls = new ArrayList<>();
    for (String entry : args[1].split(":")) {
      urls.add(new File(entry).toURI().toURL());
    }
    try (FileSystem runtime =
            FileSystems.newFileSystem(URI.create("jrt:/"), Map.of("java.home", args[0]));
        URLClassLoader classPath = new URLClassLoader(urls.toArray(URL[]::new), null)) {
      JudgeCalls judge = new JudgeCalls(runtime, classPath);
      for (String call : Files.readAllLines(Path.of(args[2]))) {
        String[] fields = call.split("\t");
        System.out.println(
            judge.judge(
                Method.parse(fields[0]), Integer.parseInt(fields[1]), Method.parse(fields[2])));
      }
    }
  }
}
