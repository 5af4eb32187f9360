package dev.firesteel.release;

import com.sun.source.util.JavacTask;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.lang.model.element.Element;
import javax.lang.model.element.ElementKind;
import javax.lang.model.element.ExecutableElement;
import javax.lang.model.element.Modifier;
import javax.lang.model.element.Parameterizable;
import javax.lang.model.element.TypeElement;
import javax.lang.model.element.VariableElement;
import javax.lang.model.type.DeclaredType;
import javax.lang.model.type.ExecutableType;
import javax.lang.model.type.TypeMirror;
import javax.lang.model.util.ElementFilter;
import javax.lang.model.util.Elements;
import javax.lang.model.util.Types;
import javax.tools.JavaCompiler;
import javax.tools.StandardJavaFileManager;
import javax.tools.ToolProvider;

/**
 * What another package can use of some sources, one fact to a line. So a compatible change only
 * adds lines.
 */
final class Signatures {
  /** The others, such as {@code native} and {@code synchronized}, are no promise to a caller. */
  private static final List<Modifier> PROMISED =
      List.of(
          Modifier.PUBLIC, Modifier.PROTECTED, Modifier.ABSTRACT, Modifier.STATIC, Modifier.FINAL);

  private final Set<String> lines = new TreeSet<>();
  private final Elements elements;
  private final Types types;

  private Signatures(JavacTask compiler) {
    elements = compiler.getElements();
    types = compiler.getTypes();
  }

  static Set<String> of(List<String> sources, String classPath) throws IOException {
    JavaCompiler javac = ToolProvider.getSystemJavaCompiler();
    try (StandardJavaFileManager files =
        javac.getStandardFileManager(null, null, StandardCharsets.UTF_8)) {
      List<String> options = List.of("--release", "11", "-proc:none", "-cp", classPath);
      JavacTask compiler =
          (JavacTask)
              javac.getTask(
                  null, files, null, options, null, files.getJavaFileObjectsFromStrings(sources));
      Signatures signatures = new Signatures(compiler);
      ElementFilter.typesIn(compiler.analyze()).forEach(signatures::addType);
      return signatures.lines;
    }
  }

  private void addType(TypeElement type) {
    if (isVisible(type)) {
      String kind = type.getKind().toString().toLowerCase(Locale.ROOT);
      add(type, "is " + modifiers(type) + kind + typeParameters(type));
      addContents(type, (DeclaredType) type.asType());
    }
  }

  /** What a hidden supertype passes on counts as the heir's own. */
  private void addContents(TypeElement heir, DeclaredType source) {
    for (Element member : source.asElement().getEnclosedElements()) {
      boolean isInherited = !source.asElement().equals(heir);
      if (member instanceof TypeElement) {
        addType((TypeElement) member);
      } else if (isVisible(member) && !(isInherited && isLeftBehind(member, heir))) {
        add(heir, describe(member, types.asMemberOf(source, member)));
      }
    }
    for (TypeMirror parent : types.directSupertypes(source)) {
      if (!isVisible(types.asElement(parent))) {
        addContents(heir, (DeclaredType) parent);
      } else if (!parent.toString().equals("java.lang.Object")) {
        add(heir, "extends " + parent);
      }
    }
  }

  /** An heir gets no constructor, and a concrete heir has its own form of an abstract method. */
  private static boolean isLeftBehind(Element member, TypeElement heir) {
    return member.getKind() == ElementKind.CONSTRUCTOR
        || member.getModifiers().contains(Modifier.ABSTRACT)
            && !heir.getModifiers().contains(Modifier.ABSTRACT);
  }

  private String describe(Element member, TypeMirror type) {
    if (member instanceof VariableElement) {
      Object value = ((VariableElement) member).getConstantValue();
      String constant = value == null ? "" : " = " + elements.getConstantExpression(value);
      return member.getSimpleName() + ": " + modifiers(member) + type + constant;
    }
    ExecutableElement method = (ExecutableElement) member;
    ExecutableType signature = (ExecutableType) type;
    String parameters = join(signature.getParameterTypes().stream(), ", ");
    if (method.isVarArgs()) {
      parameters = parameters.replaceFirst("\\[]$", "...");
    }
    String thrown = join(signature.getThrownTypes().stream().map(Object::toString).sorted(), ", ");
    return String.format(
        "%s%s(%s): %s%s%s",
        method.getSimpleName(),
        typeParameters(method),
        parameters,
        modifiers(method),
        signature.getReturnType(),
        thrown.isEmpty() ? "" : " throws " + thrown);
  }

  private void add(TypeElement type, String fact) {
    lines.add(type.getQualifiedName() + " " + fact);
  }

  private static boolean isVisible(Element element) {
    Set<Modifier> modifiers = element.getModifiers();
    return modifiers.contains(Modifier.PUBLIC) || modifiers.contains(Modifier.PROTECTED);
  }

  private static String modifiers(Element element) {
    return join(PROMISED.stream().filter(element.getModifiers()::contains), " ") + " ";
  }

  private static String typeParameters(Parameterizable element) {
    Stream<String> parameters =
        element.getTypeParameters().stream()
            .map(
                parameter -> parameter + " extends " + join(parameter.getBounds().stream(), " & "));
    return element.getTypeParameters().isEmpty() ? "" : "<" + join(parameters, ", ") + ">";
  }

  private static String join(Stream<?> parts, String separator) {
    return parts.map(Object::toString).collect(Collectors.joining(separator));
  }
}
