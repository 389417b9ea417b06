# What the `ruby` command does once the interpreter is up.
# ARGV is the directory, pairs of -e, -r or -I and a value, "--", and then the script and its arguments.
lambda do
  # The library cannot be shut down, so it would never call these.
  at_exits = []
  Kernel.send(:remove_method, :at_exit)
  Kernel.send(:define_method, :at_exit) { |&block| at_exits.push(block).last }
  Kernel.send(:private, :at_exit)

  status = 0
  attempt = lambda do |&step|
    step.call
  rescue SystemExit => stop
    status = stop.status
  rescue Exception => error
    error.set_backtrace(error.backtrace.reject { |frame| frame.match?(/\Aeval:|:in '(Kernel.eval|RubyVM::InstructionSequence.\w+)'\z/) }) unless error.frozen?
    STDERR.write(error.full_message(highlight: false))
    status = 1
  end

  attempt.call do
    directory = ARGV.shift
    begin
      Dir.chdir(directory) unless directory.empty?
    rescue SystemCallError
      # The policy hides it, and the script may need no file.
    end
    options = Hash.new { |all, flag| all[flag] = [] }
    while (flag = ARGV.shift) != "--"
      options[flag] << ARGV.shift
    end
    $LOAD_PATH.unshift(*options["-I"].map { |path| File.expand_path(path) })
    options["-r"].each { |library| require library }
    if options["-e"].any?
      eval(options["-e"].join("\n"), TOPLEVEL_BINDING, "-e")
    elsif (script = ARGV.shift || "-") == "-"
      $0 = script
      eval(STDIN.read, TOPLEVEL_BINDING, script)
    else
      $0 = script
      if (ending = File.binread(script).match(/^__END__\r?(\n|\z)/))
        Object.const_set(:DATA, File.open(script).tap { |file| file.seek(ending.end(0)) })
      end
      RubyVM::InstructionSequence.compile_file(script).eval
    end
  end
  attempt.call(&at_exits.pop) until at_exits.empty?
  ObjectSpace.each_object(IO) { |stream| stream.flush rescue nil }
  exit!(status)
end.call
