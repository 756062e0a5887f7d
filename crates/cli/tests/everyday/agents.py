"""Real agents get their user's settings. The model's host records each request, and rejects its key."""

import json
import os

from user import User

URL = "http://127.0.0.1:8000"


class Agents(User):
    def setUp(self):
        super().setUp()
        self.model = self.serve(self.reject, 8000, "127.0.0.1")
        self.bodies = []

    def reject(self, request):
        if body := request.body():
            self.bodies.append(body.decode())
        request.reply(b"{}", 401)

    def ask(self, agent, env, *flags, status=1):
        program = os.environ[f"FUMEHOOD_TEST_{agent.upper()}"]
        command = [
            "agent",
            agent,
            "--program",
            program,
            "--base-url",
            URL,
            *flags,
            "hi",
        ]
        self.bodies.clear()
        return self.types(*command, env=env, status=status).stderr

    def test_a_wrong_key_ends_the_agent_at_the_first_401(self):
        for agent, name in [
            ("claude", "ANTHROPIC_API_KEY"),
            ("codex", "OPENAI_API_KEY"),
        ]:
            said = self.ask(agent, {name: self.key}, "--quiet")
            self.assertIn(f"rejected the key in {name} with status 401", said)
            self.assertNotIn(self.key, said)

    def test_claude_gets_a_gateways_token_its_model_and_the_managed_settings(self):
        env = {"ANTHROPIC_AUTH_TOKEN": self.key, "ANTHROPIC_API_KEY": self.key[::-1]}
        self.ask("claude", env | {"ANTHROPIC_MODEL": "from-the-variable"})
        self.assertEqual(self.model.values("Authorization")[-1], f"Bearer {self.key}")
        self.assertEqual(json.loads(self.bodies[-1])["model"], "from-the-variable")
        self.save("/etc/claude-code/managed-settings.json", '{"model": "managed"}')
        for tools in ["read-only", "all"]:
            self.ask("claude", env, "--tools", tools)
            self.assertEqual(json.loads(self.bodies[-1])["model"], "managed")

    def test_a_cloud_provider_is_refused_before_any_prompt_leaves(self):
        env = {"ANTHROPIC_API_KEY": self.key, "CLAUDE_CODE_USE_BEDROCK": "1"}
        said = self.ask("claude", env, status=125)
        self.assertIn("CLAUDE_CODE_USE_BEDROCK is set", said)
        self.assertEqual(self.model.seen, [])
        self.ask("claude", env | {"CLAUDE_CODE_USE_BEDROCK": "0"})

    def test_codex_sends_the_organization_and_the_project(self):
        env = {"OPENAI_ORGANIZATION": "org-1", "OPENAI_PROJECT": "proj-1"}
        for tools in ["read-only", "all"]:
            self.ask("codex", env | {"OPENAI_API_KEY": self.key}, "--tools", tools)
            self.assertEqual(self.model.values("OpenAI-Organization")[-1], "org-1")
            self.assertEqual(self.model.values("OpenAI-Project")[-1], "proj-1")

    def test_the_users_instructions_and_skills_need_all_tools_and_lose_their_keys(self):
        skill = "---\nname: {0}\ndescription: {0}-skill {1}\n---\nText\n"
        for agent, name, notes, skills in [
            ("claude", "ANTHROPIC_API_KEY", ".claude/CLAUDE.md", ".claude/skills"),
            ("codex", "OPENAI_API_KEY", ".codex/AGENTS.md", ".codex/skills"),
        ]:
            # As a dotfile manager leaves it.
            self.save(f"dotfiles/{agent}.md", "own-notes")
            self.save(f"{skills}/good/SKILL.md", skill.format("good", ""))
            self.save(f"{skills}/leaky/SKILL.md", skill.format("leaky", self.key))
            (self.home / notes).symlink_to(f"../dotfiles/{agent}.md")
            for backend in ["native", "landlock", "native"]:
                flags = ["--tools", "all", "--backend", backend]
                said = self.ask(agent, {name: self.key}, *flags)
                self.assertIn('leaky/SKILL.md" (it may hold a key)', said)
                self.assertRegex(self.bodies[-1], "own-notes")
                self.assertRegex(self.bodies[-1], "good-skill")
                self.assertNotIn("leaky-skill", self.bodies[-1])
            self.ask(agent, {name: self.key})
            self.assertNotRegex(self.bodies[-1], "own-notes|good-skill")

    def test_an_agent_with_no_launch_profile_runs_under_a_policy_profile(self):
        profile = f"""
            version = 1
            env.set.MODEL_URL = "{URL}"
            network.allow = ["127.0.0.1:8000"]
            secrets.MODEL_KEY.hosts = ["127.0.0.1:8000"]
        """
        self.save(".config/fumehood/profiles/other.toml", profile)
        script = 'curl -s -H "Authorization: Bearer $MODEL_KEY" $MODEL_URL'
        done = self.inside(script, "--profile", "other", env={"MODEL_KEY": self.key})
        self.assertEqual(self.model.values("Authorization"), [f"Bearer {self.key}"])
        self.assertIn("rejected the key MODEL_KEY", done.stderr)
